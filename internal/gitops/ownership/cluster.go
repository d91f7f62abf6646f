// Package ownership answers what a verdict needs to know besides the request: owners, a namespace's
// mode and autoscalers. The guard and the plugin both use it, so they cannot disagree.
package ownership

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
)

var (
	namespaces = catalog.Kind{
		Kind: "Namespace", Resource: "namespaces", Versions: []string{"v1"}, MetadataOnly: true, Digest: digestNamespace,
	}
	autoscalers = catalog.Kind{
		Group: "autoscaling", Kind: "HorizontalPodAutoscaler", Resource: "horizontalpodautoscalers",
		Versions: []string{"v2"}, Digest: digestAutoscaler,
	}
)

// Kinds are all that a Cluster needs in its catalog.
func Kinds() []catalog.Kind {
	return append([]catalog.Kind{namespaces, autoscalers, hubs, mirrors, rosters}, EngineKinds()...)
}

// EngineKinds are the owners, and what else the adapters read.
func EngineKinds() (kinds []catalog.Kind) {
	for _, engine := range engines.All {
		for _, kind := range engine.OwnerKinds() {
			kinds = append(kinds, kind.CatalogKind())
		}
		kinds = append(kinds, engine.OtherKinds()...)
	}
	return kinds
}

// Cluster reads a catalog under one configuration.
type Cluster struct {
	gitops.View
	Reader Reader
	// Now decides which hubs are current.
	Now time.Time
}

// New returns a Cluster. The reader may be nil, and then nothing is read live.
func New(known *catalog.Catalog, settings *config.Config, reader Reader) Cluster {
	c := Cluster{gitops.View{Owners: cataloged{known}, Catalog: known, Config: settings}, reader, time.Now()}
	c.SeesHub = c.seesHub
	if reader == nil {
		c.Reader = noReads{}
	}
	return c
}

// Cached is the Cluster that makes no API call. It takes an object whose owner is missing for a managed one.
func (c Cluster) Cached() Cluster {
	c.Reader = noReads{}
	return c
}

// Namespace is the digest of a Namespace.
type Namespace struct {
	Name string
	// Mode is empty unless the label is set and valid.
	Mode        config.Mode
	Terminating bool
	Creates     v1alpha1.Creates

	writers []*gitops.OwnerKind
}

// The topics of namespaces.
const (
	terminating = "terminating namespace"
	withMode    = "namespace with a mode"
)

// Topics implements catalog.Indexed.
func (n *Namespace) Topics() (topics []catalog.Topic) {
	if n.Terminating {
		topics = append(topics, catalog.TopicOf(terminating))
	}
	if n.Mode != "" {
		topics = append(topics, catalog.TopicOf(withMode))
	}
	for _, kind := range n.writers {
		topics = append(topics, catalog.TopicOf(writtenBy{kind.Engine.Name()}))
	}
	return topics
}

func digestNamespace(object *fields.Object) any {
	mode, _ := config.ParseMode(object.Label(v1alpha1.LabelMode))
	creates := v1alpha1.Creates(object.Label(v1alpha1.LabelCreates))
	return &Namespace{Name: object.Get("metadata", "name").Text(), Mode: mode, Terminating: object.Terminating(), Creates: creates, writers: writersOf(object)}
}

// HasNamespace goes by the catalog, which may lack one that has just been made.
func (c Cluster) HasNamespace(name string) bool {
	return catalog.Get[*Namespace](c.Catalog, namespaces.Key("", name)) != nil
}

// NamespaceMode is the mode that a namespace's label sets, or empty.
func (c Cluster) NamespaceMode(name string) config.Mode {
	if namespace := catalog.Get[*Namespace](c.Catalog, namespaces.Key("", name)); namespace != nil {
		return namespace.Mode
	}
	return ""
}

// NamespacesWithModes are those whose label sets a mode.
func (c Cluster) NamespacesWithModes() []*Namespace {
	return catalog.About[*Namespace](c.Catalog, catalog.TopicOf(withMode))
}

// TerminatingNamespaces are those that are being deleted.
func (c Cluster) TerminatingNamespaces() []*Namespace {
	return catalog.About[*Namespace](c.Catalog, catalog.TopicOf(terminating))
}

// Autoscaler is an HPA that targets an object.
type Autoscaler struct {
	Name    string
	FromGit bool
}

type autoscalerDigest struct {
	ref    v1alpha1.ObjectRef
	target catalog.Key
	// marks is an object with no more than it takes to find the HPA's owner.
	marks map[string]any
}

type scaledBy struct{ target catalog.Key }

func (a *autoscalerDigest) Topics() []catalog.Topic {
	return []catalog.Topic{catalog.TopicOf(scaledBy{a.target})}
}

func digestAutoscaler(object *fields.Object) any {
	metadata, target := object.Get("metadata"), object.Get("spec", "scaleTargetRef")
	version, _ := schema.ParseGroupVersion(target.Get("apiVersion").Text())
	namespace := metadata.Get("namespace").Text()

	var managers []any
	for _, manager := range object.Managers() {
		managers = append(managers, map[string]any{"manager": manager.Name})
	}
	marks := map[string]any{"metadata": map[string]any{
		"labels": metadata.Get("labels").Decode(), "annotations": metadata.Get("annotations").Decode(),
		"ownerReferences": metadata.Get("ownerReferences").Decode(), "managedFields": managers,
	}}
	fields.Annotation(fields.LastApplied).Remove(marks)
	return &autoscalerDigest{
		ref:    v1alpha1.ObjectRef{Group: "autoscaling", Kind: "HorizontalPodAutoscaler", Namespace: namespace, Name: metadata.Get("name").Text()},
		target: catalog.Key{Group: version.Group, Kind: target.Get("kind").Text(), Namespace: namespace, Name: target.Get("name").Text()},
		marks:  marks,
	}
}

// Autoscaler finds the HPA that targets an object, preferring one from Git. Its Name is empty if there is none.
func (c Cluster) Autoscaler(ctx context.Context, object v1alpha1.ObjectRef) Autoscaler {
	var found Autoscaler
	for _, digest := range catalog.About[*autoscalerDigest](c.Catalog, catalog.TopicOf(scaledBy{catalog.KeyOf(object)})) {
		found.Name = digest.ref.Name
		if marks, err := fields.ObjectFrom(digest.marks); err == nil {
			management, _ := c.Cached().Resolve(ctx, gitops.Subject{Ref: digest.ref, Old: marks})
			if found.FromGit = management != nil && management.Relation == Managed; found.FromGit {
				break
			}
		}
	}
	return found
}
