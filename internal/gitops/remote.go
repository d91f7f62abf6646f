package gitops

import (
	"cmp"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Remote is what the link asks of an owner kind that can deploy to other clusters.
type Remote interface {
	// Destination is zero for an owner that says it deploys to its own cluster.
	Destination(owner *fields.Object) Destination
	// MarksNamespace reports whether the marks of the owner's objects say which namespace it is in.
	MarksNamespace(owner *fields.Object) bool
	// Reflect is the owner as a spoke may see it: deploying to its own cluster, and with only the fields
	// that Digest, Contents and PlanRollback read. hide takes the place of what may be secret, if it must still compare.
	// A steady copy also lacks all that a comparison changes although it finds nothing new.
	Reflect(owner *fields.Object, hide func(string) string, steady bool) map[string]any
	// CommonIgnoreRules are those that the engine's own settings add to an owner's.
	CommonIgnoreRules(View, *Owner) []ignore.Spec
}

// MarkedAs names an owner of a Remote kind as its objects' marks do.
func MarkedAs(kind *OwnerKind, owner *fields.Object) v1alpha1.OwnerRef {
	namespace := owner.Get("metadata", "namespace").Text()
	if !kind.Remote.MarksNamespace(owner) {
		namespace = ""
	}
	return v1alpha1.OwnerRef{Engine: kind.Engine.Name(), Kind: kind.Kind, Namespace: namespace, Name: owner.Get("metadata", "name").Text()}
}

// Destination is another cluster, as an owner names it.
type Destination struct {
	// SpokeSpec has the engine and a namespace. It names an object there only if the owner does.
	v1alpha1.SpokeSpec

	// Cluster is the cluster's name or URL, if the owner gives that instead. A name can look like another cluster's URL.
	Cluster string
	IsName  bool
}

// String is for people.
func (d Destination) String() string {
	if d.Cluster != "" {
		return "the cluster " + d.Cluster
	}
	return "the cluster of the kubeconfig " + d.Namespace + "/" + d.Secret + d.ConfigMap
}

// Clusters finds the Secret that an engine takes for a destination.
type Clusters map[Destination]listedCluster

type listedCluster struct {
	secret      v1alpha1.SpokeSpec
	server      string
	isAmbiguous bool
}

// Add notes that a Secret describes a cluster. Of several for one server, the first counts.
func (c Clusters) Add(secret v1alpha1.SpokeSpec, name, server string) {
	installation := v1alpha1.SpokeSpec{Engine: secret.Engine, Namespace: secret.Namespace}
	for _, destination := range []Destination{{SpokeSpec: installation, Cluster: name, IsName: true}, {SpokeSpec: installation, Cluster: server}} {
		first := cmp.Or(c[destination], listedCluster{secret: secret, server: server})
		first.isAmbiguous = first.isAmbiguous || first.server != server
		c[destination] = first
	}
}

// SecretFor is zero for a name that no cluster has, or several: an engine deploys to none of those.
func (c Clusters) SecretFor(destination Destination) v1alpha1.SpokeSpec {
	switch found := c[destination]; {
	case destination.Cluster == "":
		return destination.SpokeSpec
	case found.isAmbiguous:
		return v1alpha1.SpokeSpec{}
	default:
		return found.secret
	}
}

// Router is an Engine that keeps credentials for other clusters in Secrets.
type Router interface {
	// ClusterSecrets selects the Secrets, in the engine's namespaces, that each describe a cluster. It is empty if owners name theirs.
	ClusterSecrets() (labelSelector string)
	// Route reads one. key is a Destination's.
	Route(secret map[string][]byte, key string) Route
	// MayRoute reports whether the engine whose routes an owner's destination names does act on that owner.
	MayRoute(View, *Owner) bool
}

// ErrNeedsHelper is the Fault of credentials that the link does not use, since it would have to run a program or read a file that they name.
var ErrNeedsHelper = errors.New("its credentials come from a helper program, a file or a cloud's identity")

// Route is the way to one cluster.
type Route struct {
	// Name and Server are what a Destination's Cluster can be.
	Name, Server string
	// IsLocal is set if it leads to the hub itself.
	IsLocal bool
	// Connection is nil if Fault says why the link cannot use the credentials.
	Connection *rest.Config
	Fault      error
}

// Mirrored is what a Mirror adds to an owner's digest.
type Mirrored struct {
	// Name is the Mirror's, and Spec has no Object.
	Name   string
	Spec   v1alpha1.MirrorSpec
	Status v1alpha1.MirrorStatus
}

// Unrouted is the topic of the mirrors whose link cannot tell where their owners deploy.
var Unrouted = catalog.TopicOf("unrouted mirror")

// Sight is the time in which a spoke has had every change of an owner's status. The zero value is a local owner's, and has no bounds.
type Sight struct{ From, To time.Time }

// Began reports whether no change since a moment was missed.
func (s Sight) Began(before time.Time) bool { return !s.From.After(before) }

// Reaches reports whether the status is at least as new as a moment.
func (s Sight) Reaches(moment time.Time) bool { return s.To.IsZero() || s.To.After(moment) }

// Pick copies the members of these names that a map has.
func Pick(from *jsonview.Value, names ...string) map[string]any {
	picked := map[string]any{}
	for _, name := range names {
		if value := from.Get(name); value != nil {
			picked[name] = value.Decode()
		}
	}
	return picked
}

// Each converts the items of a list.
func Each(list *jsonview.Value, convert func(*jsonview.Value) map[string]any) []any {
	converted := []any{}
	for item := range list.Items() {
		converted = append(converted, convert(item))
	}
	return converted
}
