package gitedit

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/writeback/argocdset"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/text/credential"
)

// generatorSet is the one part of an ApplicationSet. What it renders are Applications.
type generatorSet struct {
	*app
	generated memo[state, []argocdset.App]
}

func setParts(_ context.Context, a *app, _ []v1alpha1.Source) ([]part, error) {
	if a.isSketch {
		return nil, fmt.Errorf("you may not read %s, and %w", a, cmp.Or(a.whyNoParent, errNotInGit))
	}
	return []part{&generatorSet{app: a}}, nil
}

// watchedCheckout notes the files that a generator reads.
type watchedCheckout struct {
	*checkout
	read places
}

func (c watchedCheckout) Files() []string { return c.filesBelow(".") }

func (c watchedCheckout) ReadFile(name string) ([]byte, error) {
	c.read[place{c.checkout, name}] = true
	return c.checkout.read(name)
}

// generate adds to read the files that it reads. amend may be nil.
func (s *generatorSet) generate(ctx context.Context, read places, amend func(map[string]any) map[string]any) ([]argocdset.App, error) {
	manifest, err := s.manifest(ctx)
	if err != nil {
		return nil, err
	}
	return argocdset.Generate(manifest, argocdset.Inputs{
		Repository: func(url, revision string) (argocdset.Repository, error) {
			c, err := s.repository(ctx, url, revision)
			return watchedCheckout{c, read}, err
		},
		Clusters: func() []argocdset.Cluster { return s.clusters(ctx) },
		Unknown:  func(name string) string { return s.unknowns.Value("cluster", name) },
		Amend:    amend,
	})
}

// repository fetches only for a set that a request is about. Where a URL is not known, the set's own checkout stands for it.
func (s *generatorSet) repository(ctx context.Context, url, revision string) (*checkout, error) {
	source := v1alpha1.Source{URL: url, Revision: cmp.Or(revision, "HEAD")}
	switch followed := s.followed(source); {
	case followed != nil:
		return followed, nil
	case expand.HasUnknown(url+revision) && len(s.writable()) > 0:
		return cmp.Or(s.home, s.writable()[0]), nil
	case s.isOwn:
		return s.readable(ctx, source)
	default:
		return nil, fmt.Errorf("it reads %s, which is %w", credential.Redact(url), ErrElsewhere)
	}
}

// clusters is nil if the user may not list their Secrets. It keeps nothing of their credentials.
func (s *generatorSet) clusters(ctx context.Context) []argocdset.Cluster {
	namespace := cmp.Or(s.ref.Namespace, engines.UsualNamespaces()[0])
	secrets, err := s.list(ctx, v1alpha1.ObjectRef{Kind: "Secret", Namespace: namespace}, argocdset.SecretLabels)
	if err != nil {
		return nil
	}
	clusters := []argocdset.Cluster{}
	for _, secret := range secrets {
		data := func(key string) string {
			decoded, _ := base64.StdEncoding.DecodeString(textAt(secret, "data", key)) // The API server has checked it.
			return string(decoded)
		}
		object := unstructured.Unstructured{Object: secret}
		annotations := object.GetAnnotations()
		delete(annotations, fields.LastApplied)
		clusters = append(clusters, argocdset.Cluster{Name: data("name"), Server: data("server"), Project: data("project"), Labels: object.GetLabels(), Annotations: annotations})
	}
	return clusters
}

func (s *generatorSet) addReads(ctx context.Context, to places) { _, _ = s.generate(ctx, to, nil) }

func (s *generatorSet) apps(ctx context.Context) ([]argocdset.App, error) {
	return s.generated.get(s.state(), func() ([]argocdset.App, error) { return s.generate(ctx, places{}, nil) })
}

// render fails only if no real app could be generated.
func (s *generatorSet) render(ctx context.Context) ([]built, error) {
	apps, err := s.apps(ctx)
	if slices.ContainsFunc(apps, func(generated argocdset.App) bool { return !generated.IsImagined }) {
		err = nil
	}
	return builtApps(apps), err
}

func builtApps(apps []argocdset.App) (all []built) {
	seen := map[identity]int{}
	for _, generated := range apps {
		id := identify(generated.Manifest)
		if generated.IsImagined {
			id.name += " (next)"
		}
		nth := seen[id]
		seen[id], id.nth = nth+1, nth
		all = append(all, built{id: id, document: generated.Manifest, written: generated.Manifest, isImagined: generated.IsImagined})
	}
	return all
}

func (s *generatorSet) find(ctx context.Context, object v1alpha1.ObjectRef) (any, error) {
	all, err := s.render(ctx)
	if i := slices.IndexFunc(all, func(b built) bool { return b.id.mayBe(object) }); i >= 0 {
		return all[i].document, nil
	}
	return nil, cmp.Or(err, fmt.Errorf("%s was not seen to generate it", s.app))
}

func (s *generatorSet) add(context.Context, v1alpha1.ObjectRef, map[string]any) error {
	return fmt.Errorf("%s makes only Applications, from its generators; edit those by hand", s.app)
}

func (s *generatorSet) remove(context.Context, v1alpha1.ObjectRef) error {
	return fmt.Errorf("%s generates it; take it out of the generators by hand", s.app)
}
