package gitops

import (
	"context"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
)

// Owners is the only way in which owners are found. Where there are several, they are in no order.
type Owners interface {
	// Get is an owner as it was last seen, or nil.
	Get(v1alpha1.OwnerRef) *Owner
	// Read is an owner as it is now. It is nil if the owner cannot be read, or is known to be gone.
	Read(context.Context, v1alpha1.OwnerRef) (owner *Owner, isGone bool)
	// All is not for the request path.
	All() []*Owner
	// Stopped are those whose last sync the guard made fail.
	Stopped() []*Owner

	// Placement answers whether an owner deploys to this cluster.
	Placement(*Owner) Placement
	// Listing are the owners that deploy here, and have an object in Git.
	Listing(catalog.Key) []*Owner
	// DeployingTo are the owners that deploy here, and have objects in a namespace.
	DeployingTo(namespace string) []*Owner
	// MaybeListing and MaybeDeployingTo are the same for the owners that are not known to deploy here. The first knows only CRDs.
	MaybeListing(crd catalog.Key) []*Owner
	MaybeDeployingTo(namespace string) []*Owner
}

// Placement says whether an owner deploys to this cluster. A hub's other owners list objects of the same names.
type Placement int

// The placements.
const (
	// Unknown is for a destination that may be another name for this cluster.
	Unknown Placement = iota
	Here
	Elsewhere
)
