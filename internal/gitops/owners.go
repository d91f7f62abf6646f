package gitops

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
)

// Owners is the only way in which owners are found: this cluster's own, and those that a hub has mirrored here.
// Where there are several, they are in no order.
type Owners interface {
	// Get is an owner as it was last seen, or nil. One that is in this cluster, and deploys here, comes before a mirrored namesake.
	Get(v1alpha1.OwnerRef) *Owner
	// Mirrors are the mirrored owners of a name. Two hubs can use one.
	Mirrors(v1alpha1.OwnerRef) []*Owner
	// All is not for the request path.
	All() []*Owner
	// Stopped are those whose last sync the guard made fail.
	Stopped() []*Owner

	// About are the owners with a topic, such as ContentsOf or Perhaps.
	About(catalog.Topic) []*Owner
	// Listing are the owners that deploy here, and have an object in Git.
	Listing(catalog.Key) []*Owner
	// DeployingTo are the owners that deploy here, and have objects in a namespace.
	DeployingTo(namespace string) []*Owner
}
