package standin

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
)

// App is a set of manifests in Git, and the owner that deploys them. It is not safe for concurrent use.
type App struct {
	Engine Engine
	// Name is the owner's. Namespace is where objects go.
	Name, Namespace string
	RepoURL         string

	engine    engine
	client    client.Client
	owner     *Object
	manifests Manifests
	revision  string
	// deployed is all that syncs have left in the cluster.
	deployed Manifests
}

// engine is what differs between Argo CD and Flux.
type engine interface {
	// owners is the owner, then what it refers to.
	owners(t cluster.T) Manifests
	mark(object *Object)
	apply(t cluster.T, desired *Object) error
	sync(t cluster.T) error
	selfHeal(t cluster.T) error
	refresh(t cluster.T)
}

// Manifests are those of the latest commit.
func (a *App) Manifests() Manifests { return slices.Clone(a.manifests) }

// Revision is the latest commit's hash.
func (a *App) Revision() string { return a.revision }

// Commit replaces what Git holds. The engine does not notice until it is asked to sync, heal or refresh.
func (a *App) Commit(t cluster.T, manifests Manifests) {
	t.Helper()
	a.revision, a.manifests = fmt.Sprintf("%.20x", sha256.Sum256([]byte(a.revision+manifests.YAML(t)))), manifests
}

// CommitPatch commits a change to one object. See [Manifests.Patch].
func (a *App) CommitPatch(t cluster.T, ref, patch string) {
	t.Helper()
	a.Commit(t, a.manifests.Patch(t, ref, patch))
}

// Sync applies every object, and updates the owner's status. Flux prunes. Argo CD only flags what it would prune.
func (a *App) Sync(t cluster.T) {
	t.Helper()
	cluster.Must(t, a.TrySync(t))
}

// TrySync is [App.Sync] for writes that may be refused. Argo CD still applies the other objects. Flux does not.
func (a *App) TrySync(t cluster.T) error {
	t.Helper()
	return a.engine.sync(t)
}

// SelfHeal is what the engine does unasked. Argo CD applies nothing while all is Synced, and without a
// new commit only what is OutOfSync. For Flux it is the same as [App.Sync].
func (a *App) SelfHeal(t cluster.T) {
	t.Helper()
	cluster.Must(t, a.engine.selfHeal(t))
}

// Refresh notices the latest commit, and applies nothing. Argo CD also compares, and says so in its status.
func (a *App) Refresh(t cluster.T) {
	t.Helper()
	a.engine.refresh(t)
}

// SyncObject applies one object, at once and without touching the owner.
func (a *App) SyncObject(t cluster.T, ref string) {
	t.Helper()
	cluster.Must(t, a.TrySyncObject(t, ref))
}

// TrySyncObject is [App.SyncObject] for a write that may be refused.
func (a *App) TrySyncObject(t cluster.T, ref string) error {
	t.Helper()
	return a.engine.apply(t, a.Desired(t, ref))
}

// Desired is an object as the engine applies it: in its namespace, and marked.
func (a *App) Desired(t cluster.T, ref string) *Object {
	t.Helper()
	return a.desired(t, a.manifests.Get(t, ref))
}

// Live reads an object of the manifests from the cluster.
func (a *App) Live(t cluster.T, ref string) *Object {
	t.Helper()
	live, err := a.read(t, a.Desired(t, ref))
	cluster.Must(t, err)
	return live
}

// Owner reads the Application or Kustomization from the cluster.
func (a *App) Owner(t cluster.T) *Object {
	t.Helper()
	owner, err := a.read(t, a.owner)
	cluster.Must(t, err)
	return owner
}

func (a *App) desired(t cluster.T, manifest *Object) *Object {
	t.Helper()
	object := manifest.DeepCopy()
	if object.GetNamespace() == "" && a.namespaced(t, object) {
		object.SetNamespace(a.Namespace)
	}
	a.engine.mark(object)
	return object
}

// allDesired has CRDs first, as both engines apply them.
func (a *App) allDesired(t cluster.T) Manifests {
	t.Helper()
	var definitions, others Manifests
	for _, manifest := range a.manifests {
		if isCRD(manifest) {
			definitions = append(definitions, a.desired(t, manifest))
		} else {
			others = append(others, a.desired(t, manifest))
		}
	}
	return append(definitions, others...)
}

func (a *App) namespaced(t cluster.T, object *Object) bool {
	t.Helper()
	for _, crd := range a.manifests {
		if isCRD(crd) && definedKind(crd).GroupKind() == object.GroupVersionKind().GroupKind() {
			return Field(crd, "spec", "scope") == "Namespaced"
		}
	}
	namespaced, err := a.client.IsObjectNamespaced(object)
	cluster.Must(t, err)
	return namespaced
}

// leftovers were deployed once, but are no longer among desired.
func (a *App) leftovers(desired Manifests) Manifests {
	return slices.DeleteFunc(slices.Clone(a.deployed), desired.has)
}

func (m Manifests) has(object *Object) bool {
	return slices.ContainsFunc(m, func(other *Object) bool { return identity(other) == identity(object) })
}

func identity(object *Object) string { return object.GetNamespace() + "/" + Ref(object) }

func (a *App) read(t cluster.T, like *Object) (*Object, error) {
	live := &Object{}
	live.SetGroupVersionKind(like.GroupVersionKind())
	return live, a.client.Get(t.Context(), client.ObjectKeyFromObject(like), live)
}

// WaitUntilServed returns when the kind that a CRD defines can be listed.
func WaitUntilServed(t cluster.T, c client.Client, crd *Object) {
	t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(definedKind(crd))
	cluster.Eventually(t, func() error { return c.List(t.Context(), list, client.Limit(1)) })
}

func isCRD(object *Object) bool { return object.GetKind() == "CustomResourceDefinition" }

func definedKind(crd *Object) schema.GroupVersionKind {
	kind := schema.GroupVersionKind{Group: Field(crd, "spec", "group"), Kind: Field(crd, "spec", "names", "kind")}
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, version := range versions {
		if version, ok := version.(map[string]any); ok && version["storage"] == true {
			kind.Version = fmt.Sprint(version["name"])
		}
	}
	return kind
}
