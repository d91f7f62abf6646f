package preview_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/client-go/kubernetes/scheme"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/plugin/incident/preview"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
)

var deployed, earlier = strings.Repeat("b", 40), strings.Repeat("a", 40)

// checkouts are folders by commit.
type checkouts map[string]string

func (c checkouts) Checkout(_ context.Context, source v1alpha1.Source) (string, error) {
	return c[source.Revision], nil
}

func (c checkouts) Copy(ctx context.Context, source v1alpha1.Source) (string, error) {
	return c.Checkout(ctx, source)
}

func (checkouts) Follows(string, v1alpha1.Source) bool { return false }

// readable are the objects that the user may get, by name.
type readable map[string]map[string]any

func (r readable) Get(_ context.Context, object v1alpha1.ObjectRef) (map[string]any, error) {
	if r[object.Name] == nil {
		return nil, errors.New("forbidden")
	}
	return r[object.Name], nil
}

func (readable) List(context.Context, v1alpha1.ObjectRef, map[string]string) ([]map[string]any, error) {
	return nil, errors.New("forbidden")
}

func (readable) Capabilities() (string, []string) { return "", nil }

type files map[string]string

func (f files) checkOut(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, "prod", name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func web(image string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: web, image: '" + image + "'}]}}}}"
}

func object(kind, metadata string) string {
	return "{apiVersion: v1, kind: " + kind + ", metadata: {" + metadata + "}}"
}

func TestWhatTheRevisionsInGitSayOfARollback(t *testing.T) {
	cluster := readable{
		"vars":  fieldstest.YAML(t, "data: {REGISTRY: registry.example.com}").Unstructured(),
		"token": fieldstest.YAML(t, "data: {REGISTRY: aHVudGVyMg==}").Unstructured(),
	}
	for name, test := range map[string]struct {
		// spec is a Kustomization's. Without one, the owner is an Application.
		spec          string
		before, after files
		want          string
	}{
		"a folder, without its hooks and subfolders": {
			"", files{"web.yaml": web("web:2"), "new.yaml": object("Secret", "name: new"), "notes/a.yaml": object("ConfigMap", "name: below")},
			files{"web.yaml": web("web:1"), "ns.yaml": object("Namespace", "name: old"), "hook.yaml": object("Pod", "name: hook, annotations: {argocd.argoproj.io/hook: PreSync}")},
			"change Deployment shop/web: web:2 -> web:1; create Namespace old, which is DELETED WITH ITS DATA when the window ends; delete Secret shop/new",
		},
		"an object that is never pruned": {
			"", files{"a.yaml": object("ConfigMap", "name: a, annotations: {argocd.argoproj.io/sync-options: 'Validate=false, Prune=false'}")}, files{"README": ""},
			"keep ConfigMap shop/a, which is not pruned",
		},
		"Jsonnet": {"", files{"main.jsonnet": "[]"}, files{"web.yaml": web("web:1")}, "prod/main.jsonnet is Jsonnet"},
		"Flux's own settings, and subfolders": {
			"{targetNamespace: live, namePrefix: eu-, images: [{name: web, newName: mirror/web}]}",
			files{"apps/web.yaml": web("web:2")}, files{"apps/web.yaml": web("web:1")}, "change Deployment live/eu-web: mirror/web:2 -> mirror/web:1",
		},
		"variables from a ConfigMap": {
			"{targetNamespace: shop, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}}",
			files{"web.yaml": web("${REGISTRY}/web:2")}, files{"web.yaml": web("${REGISTRY}/web:${TAG:=1}")},
			"change Deployment shop/web: registry.example.com/web:2 -> registry.example.com/web:1",
		},
		"variables from a Secret": {
			"{targetNamespace: shop, postBuild: {substituteFrom: [{kind: Secret, name: token}]}}",
			files{"web.yaml": web("${REGISTRY}/web:2")}, files{"web.yaml": web("${REGISTRY}/web:1")}, "change Deployment shop/web: ${REGISTRY}/web:2 -> ${REGISTRY}/web:1",
		},
		"a name from a Secret": {
			"{postBuild: {substituteFrom: [{kind: Secret, name: token}]}}", files{"a.yaml": object("ConfigMap", "name: a, namespace: '${TEAM}'")}, files{"web.yaml": web("web:1")},
			"the name of a ConfigMap comes from a Secret, or from a ConfigMap that you may not read",
		},
	} {
		app := preview.App{Owner: v1alpha1.OwnerRef{Engine: "Argo CD", Kind: "Application", Namespace: "argocd", Name: "shop"}, Recipe: gitops.Recipe{
			Deployed: []v1alpha1.Source{{Path: "prod", Revision: deployed}}, Earlier: []v1alpha1.Source{{Path: "prod", Revision: earlier}}, Namespace: "shop", Prunes: true,
		}}
		if test.spec != "" {
			app.Owner.Engine, app.Owner.Kind, app.Manifest = "Flux", "Kustomization", fieldstest.YAML(t, "spec: "+test.spec).Unstructured()
		}
		steps, err := preview.Previewer{
			Options: gitedit.Options{Repositories: checkouts{deployed: test.before.checkOut(t), earlier: test.after.checkOut(t)}, Cluster: cluster},
			Mapper:  testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme),
		}.Steps(t.Context(), app, false)
		got := strings.Join(rollback.Lines(rollback.NewPlan(steps)), "; ")
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}
