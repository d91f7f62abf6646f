package flux

import (
	"cmp"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// contentsOf knows that Helm always deletes what a chart no longer has.
func contentsOf(owner *fields.Object) gitops.Contents {
	spec, inventory, isRelease := owner.Get("spec"), owner.Get("status", "inventory"), owner.Get("kind").Text() == kindHelmRelease
	contents := gitops.Contents{Listed: inventory != nil, Prunes: isRelease || spec.Get("prune").IsTrue(), Local: spec.Get("kubeConfig") == nil}
	if contents.Target = spec.Get("targetNamespace").Text(); isRelease {
		contents.Target = cmp.Or(contents.Target, owner.Get("metadata", "namespace").Text())
		contents.Namespaces = []string{contents.Target}
	}
	for entry := range inventory.Get("entries").Items() {
		if key, ok := parseInventoryID(entry.Get("id").Text()); ok {
			object := v1alpha1.ObjectRef{Group: key.Group, Version: entry.Get("v").Text(), Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
			contents.Objects, contents.Namespaces = append(contents.Objects, object), append(contents.Namespaces, object.HomeNamespace())
		}
	}
	contents.Namespaces = slice.SortedSet(contents.Namespaces)
	return contents
}

// Treats implements gitops.Rollbacker.
func (p pauser) Treats(owner v1alpha1.OwnerRef, object *fields.Object) (asHook, neverPruned bool) {
	key, value := p.KeepMark(owner)
	if owner.Kind == kindHelmRelease {
		return Engine{}.RunsAsHook(object), object.Annotation(key) == value
	}
	return false, says(object, key, value) || says(object, keyReconcile, "disabled") || says(object, keySSA, "Ignore")
}

// KeepMark implements gitops.Pinner.
func (pauser) KeepMark(owner v1alpha1.OwnerRef) (key, value string) {
	if owner.Kind == kindHelmRelease {
		return "helm.sh/resource-policy", "keep"
	}
	return kustomizeGroup + "/prune", "disabled"
}

// HasCaughtUp implements gitops.Pinner. A HelmRelease waits for its chart by itself, while a source goes on offering what it fetched last.
func (pauser) HasCaughtUp(pinned *fields.Object) bool {
	ready := readyCondition(pinned)
	return pinned.Get("kind").Text() == kindHelmRelease ||
		ready.Get("status").Text() == "True" && ready.Get("observedGeneration").Raw() == pinned.Get("metadata", "generation").Raw()
}

// Offers implements gitops.Pinner.
func (pauser) Offers(pinned *fields.Object, revision string) bool {
	return strings.HasSuffix(pinned.Get("status", "artifact", "revision").Text(), revision)
}

// StopsAtRefusal implements gitops.Pinner.
func (pauser) StopsAtRefusal(owner v1alpha1.OwnerRef) bool { return owner.Kind == kindHelmRelease }

// SourceRef implements gitops.Pinner.
func (pauser) SourceRef(owner *fields.Object) v1alpha1.ObjectRef {
	key := sourceKeyOf(owner)
	return v1alpha1.ObjectRef{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
}

// Recipe implements gitops.Pinner.
func (pauser) Recipe(owner, source *fields.Object, url, deployed, earlier string) gitops.Recipe {
	if source == nil {
		source, _ = fields.ObjectFrom(map[string]any{"spec": map[string]any{"url": url}}) // Texts always encode.
	}
	before := sourceAt(owner, source, deployed)
	recipe := gitops.Recipe{Deployed: []v1alpha1.Source{before}, Earlier: []v1alpha1.Source{sourceAt(owner, source, earlier)}, Prunes: contentsOf(owner).Prunes}
	if before.Helm != nil {
		recipe.Namespace = before.Helm.Namespace
	}
	return recipe
}

// sourceAt is where an owner's manifests come from, at a revision that a rollback names.
func sourceAt(owner, source *fields.Object, revision string) v1alpha1.Source {
	at, spec := SourceOf(source), owner.Get("spec")
	// A HelmRelease's history has only the start of a commit.
	if fetched := hashIn(source.Get("status", "artifact", "revision").Text()); gitops.NamesRevision(revision, fetched) {
		revision = fetched
	}
	if at.Revision = revision; owner.Get("kind").Text() != kindHelmRelease {
		at.Path = cmp.Or(spec.Get("path").Text(), "./")
		return at
	}
	at.Chart, at.Helm = cmp.Or(spec.Get("chart", "spec", "chart").Text(), sourceKeyOf(owner).Name), HelmSourceOf(owner)
	at.Helm.Version = revision
	return at
}
