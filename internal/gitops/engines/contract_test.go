package engines_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

// fixture is an owner named shop. It declares the ConfigMap shop/kept, proves that Git has dropped
// shop/dropped, and ignores /data/free.
type fixture struct {
	owner   v1alpha1.OwnerRef
	objects []string
	manager string
	// marks are the metadata that the named owner puts on the named ConfigMap.
	marks func(owner, name string) string
}

const fluxSource = `{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: flux-system, name: git}, spec: {url: "https://a:sesame@git.example.com/shop", ref: {branch: main}}}`

func fluxFixture(group, version, kind, manager, spec string) fixture {
	return fixture{
		owner: v1alpha1.OwnerRef{Engine: "Flux", Kind: kind, Namespace: "flux-system", Name: "shop"}, manager: manager,
		objects: []string{fluxSource, fmt.Sprintf(`
apiVersion: %s/%s
kind: %s
metadata: {namespace: flux-system, name: shop, generation: 1}
spec: %s
status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}], inventory: {entries: [{id: shop_kept__ConfigMap}]}}`, group, version, kind, spec)},
		marks: func(owner, _ string) string {
			return fmt.Sprintf("labels: {%[1]s/name: %s, %[1]s/namespace: flux-system}", group, owner)
		},
	}
}

var fixtures = []fixture{
	{
		owner: v1alpha1.OwnerRef{Engine: "Argo CD", Kind: "Application", Namespace: "argocd", Name: "shop"}, manager: "argocd-controller",
		objects: []string{`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {namespace: argocd, name: shop}
spec:
  source: {repoURL: "https://a:sesame@git.example.com/shop", targetRevision: main}
  destination: {name: in-cluster}
  ignoreDifferences: [{kind: ConfigMap, jsonPointers: [/data/free]}]
status:
  resources:
    - {kind: ConfigMap, namespace: shop, name: kept, status: Synced}
    - {kind: ConfigMap, namespace: shop, name: dropped, status: OutOfSync, requiresPruning: true}`},
		marks: func(owner, name string) string {
			return fmt.Sprintf(`annotations: {argocd.argoproj.io/tracking-id: "%s:/ConfigMap:shop/%s"}`, owner, name)
		},
	},
	fluxFixture("kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "kustomize-controller",
		"{sourceRef: {kind: GitRepository, name: git}, ignore: [{paths: [/data/free]}]}"),
	fluxFixture("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helm-controller",
		"{chart: {spec: {chart: shop, sourceRef: {kind: GitRepository, name: git}}}, driftDetection: {ignore: [{paths: [/data/free]}]}}"),
}

type answer struct{ err error }

func (a answer) Read(context.Context, schema.GroupVersionResource, string, string) (*fields.Object, error) {
	return nil, a.err
}

func TestEveryEngineKeepsTheContract(t *testing.T) {
	covered := map[gitops.Engine]bool{}
	for _, fixture := range fixtures {
		t.Run(fixture.owner.Kind, func(t *testing.T) { covered[keepsContract(t, fixture)] = true })
	}
	if len(covered) != len(engines.All) {
		t.Errorf("%d of %d engines have a fixture", len(covered), len(engines.All))
	}
}

func keepsContract(t *testing.T, f fixture) gitops.Engine {
	known := ownership.New(catalog.New(), config.Default(), nil)
	subject := func(name, marks, manager string) gitops.Subject {
		return gitops.Subject{
			Ref: v1alpha1.ObjectRef{Version: "v1", Kind: "ConfigMap", Namespace: "shop", Name: name},
			Old: fieldstest.YAML(t, fmt.Sprintf("metadata: {managedFields: [{manager: %s}], %s}", manager, marks)),
		}
	}
	stands := func(what string, subject gitops.Subject, want ownership.Relation) *ownership.Management {
		t.Helper()
		management, err := known.Resolve(t.Context(), subject)
		if err != nil || (management == nil) != (want == "") || management != nil && management.Relation != want {
			t.Fatalf("%s: got %+v, %v; want %q", what, management, err, want)
		}
		return management
	}
	kept, ownerless := subject("kept", f.marks("shop", "kept"), f.manager), subject("other", f.marks("gone", "other"), f.manager)

	known = ownership.New(known.Catalog, known.Config, answer{apierrors.NewNotFound(schema.GroupResource{}, "")})
	stands("with the owner's API not served", ownerless, ownership.Managed)
	for _, object := range f.objects {
		known.Catalog.Add(ownership.Kinds(), fieldstest.YAML(t, object))
	}
	stands("with an owner that was never here", ownerless, ownership.Managed)
	gone := f.owner
	gone.Name = "gone"
	known.Catalog.Add(ownership.Kinds(), fieldstest.YAML(t, ownershiptest.Roster(ownership.RosterKey(gone, ""))))
	stands("with its owner gone", ownerless, ownership.Orphan)
	known = ownership.New(known.Catalog, known.Config, answer{errors.New("timeout")})
	stands("with no proof that its owner is gone", ownerless, ownership.Managed)

	stands("unmarked and unlisted", subject("other", "", f.manager), "")
	stands("with a copied mark", subject("child", f.marks("shop", "kept"), "operator"), "")
	stands("dropped from Git", subject("dropped", f.marks("shop", "dropped"), f.manager), ownership.Orphan)
	for what, listed := range map[string]gitops.Subject{
		"marked": kept, "unmarked": subject("kept", "", "kubectl"), "wrongly marked": subject("kept", f.marks("gone", "kept"), f.manager),
	} {
		management := stands(what+" and listed", listed, ownership.Managed)
		source := management.Sources[0].String()
		if management.Owner != f.owner || !strings.HasPrefix(source, "https://git.example.com/shop") || !strings.HasSuffix(source, "revision main") {
			t.Errorf("%s: the owner is %s, at %s", what, management.Owner, source)
		}
		if len(management.Ignore) != 1 || management.Ignore[0].Pointers[0] != "/data/free" {
			t.Errorf("%s: the ignore rules are %v", what, management.Ignore)
		}
	}
	if known.ResolveContents(gitops.Subject{Ref: v1alpha1.ObjectRef{Kind: "Namespace", Name: "shop"}, Old: fields.NewObject(nil)}) == nil {
		t.Error("the namespace holds nothing")
	}

	adapter := known.Owners.Get(f.owner).Kind.Engine
	key := engines.KeyOf(f.owner)
	stands("the owner itself", gitops.Subject{
		Ref: v1alpha1.ObjectRef{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}, Old: fields.NewObject(nil),
	}, ownership.Root)
	for _, place := range []string{"labels", "annotations"} {
		for _, mark := range kept.Old.Get("metadata", place).Members() {
			if known.Mark(kept.Old, mark.Key) != gitops.Tracking {
				t.Errorf("%s is not a tracking mark", mark.Key)
			}
		}
	}
	if controllers, _ := adapter.Identities(*adapter.Namespaces(known.Config)); len(controllers) == 0 || adapter.Role(f.manager) != gitops.Applier || adapter.Role("kubectl") != gitops.Stranger {
		t.Error("the engine does not know its own identities")
	}
	return adapter
}
