package v1alpha1

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// ObjectRef names an object that was written.
type ObjectRef struct {
	Group   string `json:"group,omitempty"`
	Version string `json:"version,omitempty"`
	Kind    string `json:"kind"`
	// Resource is the plural name in the object's URL.
	Resource  string    `json:"resource,omitempty"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
}

// String reads like "Deployment shop/checkout".
func (r ObjectRef) String() string { return describe(r.Kind, r.Namespace, r.Name) }

// IsNamespace reports whether the object is itself a Namespace.
func (r ObjectRef) IsNamespace() bool { return r.Group == "" && r.Kind == "Namespace" }

// HomeNamespace is the namespace whose mode and permissions govern the object: a Namespace's own
// name, and empty for any other cluster-scoped object.
func (r ObjectRef) HomeNamespace() string {
	if r.IsNamespace() {
		return r.Name
	}
	return r.Namespace
}

// OwnerRef names the Application, ApplicationSet, Kustomization or HelmRelease that manages an object.
type OwnerRef struct {
	// Engine is "Argo CD" or "Flux".
	Engine string `json:"engine"`
	Kind   string `json:"kind"`
	// Namespace is empty for an owner in another cluster whose mark does not name one.
	Namespace string `json:"namespace,omitempty"`
	// Name is empty for an owner in another cluster that has left no mark on the object.
	Name string `json:"name"`
}

// String reads like "Argo CD Application argocd/shop".
func (r OwnerRef) String() string {
	return r.Engine + " " + describe(r.Kind, r.Namespace, cmp.Or(r.Name, "(name unknown)"))
}

// Source is where an owner's manifests come from. URLs carry no credentials.
type Source struct {
	URL      string `json:"url,omitempty"`
	Path     string `json:"path,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Chart is set when the manifests are rendered from a Helm chart.
	Chart string `json:"chart,omitempty"`
	// Ref is the name under which this source lends values files to another, as in $values/prod.yaml.
	Ref string `json:"ref,omitempty"`
	// Overrides names the owner's own settings that change what the folder renders, with commas between them,
	// as in "kustomize.images,kustomize.patches". It is for someone who may not read the owner.
	Overrides string `json:"overrides,omitempty"`
	// Helm is set when the source is known to be a Helm chart.
	Helm *HelmSource `json:"helm,omitempty"`
}

// HelmSource says how a chart is rendered, for someone who may not read the owner. It names values,
// and never holds one: they may be secret.
type HelmSource struct {
	ReleaseName string `json:"releaseName,omitempty"`
	// Namespace is the release's.
	Namespace string `json:"namespace,omitempty"`
	// Version is the deployed version of a chart from a chart repository.
	Version string `json:"version,omitempty"`
	// SourceKind is the kind of Flux source that has the chart, such as GitRepository.
	SourceKind string `json:"sourceKind,omitempty"`
	// ValueFiles are as the owner lists them. The last one wins.
	ValueFiles []string `json:"valueFiles,omitempty"`
	// ValuesFrom are the objects that a HelmRelease takes values from, as KIND/NAME.
	ValuesFrom []string `json:"valuesFrom,omitempty"`
	// InlineKeys name the values that the owner itself sets, as helm --set would. Where there are
	// many, a key stands for all those below it, and * for all.
	InlineKeys []string `json:"inlineKeys,omitempty"`
	// OwnerSources are where the owner's own manifest comes from, if an engine deploys it.
	OwnerSources []OwnerSource `json:"ownerSources,omitempty"`
}

// OwnerSource is a folder in Git that may declare an Application or a HelmRelease.
type OwnerSource struct {
	URL      string `json:"url,omitempty"`
	Path     string `json:"path,omitempty"`
	Revision string `json:"revision,omitempty"`
}

// Source is the same place, as a Source.
func (s OwnerSource) Source() Source { return Source{URL: s.URL, Path: s.Path, Revision: s.Revision} }

// String reads like "https://git.example.com/shop, path prod, revision main".
func (s Source) String() string {
	text := s.URL
	for _, part := range [][2]string{{"path", s.Path}, {"chart", s.Chart}, {"revision", s.Revision}} {
		if part[1] == "" {
			continue
		}
		if text != "" {
			text += ", "
		}
		text += part[0] + " " + part[1]
	}
	return text
}

func describe(kind, namespace, name string) string {
	if namespace == "" {
		return kind + " " + name
	}
	return kind + " " + namespace + "/" + name
}

// Class says what a changed field means to Git.
type Class string

// The classes. A change has the first that fits.
const (
	ClassMark     Class = "mark"
	ClassIgnored  Class = "ignored"
	ClassRoutine  Class = "routine"
	ClassDeclared Class = "declared"
	ClassNote     Class = "note"
	ClassAdded    Class = "added"
)

// OriginalName is the name that a record was made with. One that is moved out of a deleted namespace is renamed NAMESPACE.NAME.
func OriginalName(name string) string { return name[strings.LastIndex(name, ".")+1:] }

// IsSecret reports whether the object's data must never be shown.
func (r ObjectRef) IsSecret() bool { return r.Group == "" && r.Kind == "Secret" }

// SameName reports whether two references name the same object, or one that has replaced it.
func (r ObjectRef) SameName(other ObjectRef) bool {
	return r.Name == other.Name && r.Namespace == other.Namespace && r.Kind == other.Kind && r.Group == other.Group
}

// TypeAndName names the object as kubectl takes it.
func (r ObjectRef) TypeAndName() string {
	kind := strings.ToLower(r.Kind)
	if strings.Contains(r.Group, ".") {
		kind += "." + r.Group
	}
	return kind + "/" + r.Name
}
