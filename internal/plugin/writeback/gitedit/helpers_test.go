package gitedit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
)

const repositoryURL = "https://git.example.com/shop"

// folders are checkouts by URL. Only that of repositoryURL may be changed.
type folders map[string]string

func (f folders) Checkout(_ context.Context, source v1alpha1.Source) (string, error) {
	if source.URL != repositoryURL && f[source.URL] != "" {
		return "", fmt.Errorf("it is in %w", ErrElsewhere)
	}
	return f[repositoryURL], nil
}

func (f folders) Copy(_ context.Context, source v1alpha1.Source) (string, error) {
	return f[source.URL], nil
}

func (f folders) Follows(dir string, source v1alpha1.Source) bool {
	return dir == f[repositoryURL] && source.URL == repositoryURL && !strings.HasPrefix(source.Revision, "v")
}

// readable is what the user may read of a cluster, by "Kind namespace/name". A nil one is known to be absent.
type readable map[string]map[string]any

func (r readable) Get(_ context.Context, object v1alpha1.ObjectRef) (map[string]any, error) {
	switch document, isReadable := r[object.String()]; {
	case !isReadable:
		return nil, errors.New("forbidden")
	case document == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, object.Name)
	default:
		return document, nil
	}
}

// List is forbidden for a kind of which nothing is readable.
func (r readable) List(_ context.Context, kind v1alpha1.ObjectRef, _ map[string]string) (objects []map[string]any, err error) {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if strings.HasPrefix(name, kind.Kind+" ") {
			objects = append(objects, r[name])
		}
	}
	if objects == nil {
		return nil, errors.New("forbidden")
	}
	return objects, nil
}

func (readable) Capabilities() (string, []string) { return "v1.34.0", nil }

func optionsFor(dir string) Options {
	return Options{Repositories: folders{repositoryURL: dir}, Cluster: readable{}, Progress: func(string) {}}
}

func writeWith(options Options, requests []Request) (*Draft, []File, error) {
	draft, err := Prepare(context.Background(), options, requests)
	if err != nil {
		return nil, nil, err
	}
	defer draft.Close()
	files, err := draft.Save()
	return draft, files, err
}

func write(dir string, requests []Request) ([]File, error) {
	_, files, err := writeWith(optionsFor(dir), requests)
	return files, err
}

func needHelm(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Fatalf("%v: make test-unit installs it", err)
	}
}

var (
	application = v1alpha1.OwnerRef{Engine: "Argo CD", Kind: "Application", Namespace: "argocd", Name: "shop"}
	helmRelease = v1alpha1.OwnerRef{Engine: "Flux", Kind: "HelmRelease", Namespace: "shop", Name: "shop"}
)
