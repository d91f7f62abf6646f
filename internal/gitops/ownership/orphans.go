package ownership

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
)

// lastWrites is how long after an owner's deletion its engine may still be finishing a sync.
const lastWrites = time.Minute

var rosters = ownKind("Roster", "rosters", func(object *fields.Object) any {
	roster := &v1alpha1.Roster{}
	_ = object.Into(roster) // The CRD's schema has checked the shape.
	return roster
})

// RosterKey names an owner in the Roster. hub is the ID of a mirrored one's.
func RosterKey(ref v1alpha1.OwnerRef, hub string) string {
	key := ref.Kind + "/" + ref.Namespace + "/" + ref.Name
	if hub != "" {
		key += "@" + hub
	}
	return key
}

var noRoster v1alpha1.Roster

// Roster is empty if there is none. It must not be changed.
func (c Cluster) Roster() *v1alpha1.Roster {
	return cmp.Or(catalog.Get[*v1alpha1.Roster](c.Catalog, rosters.Key("", v1alpha1.RosterName)), &noRoster)
}

// isOrphan is true only on proof that Git no longer has a marked object. owner is the one that the mark names, or nil.
func (c Cluster) isOrphan(ctx context.Context, claim gitops.Claim, owner *gitops.Owner, subject gitops.Subject) bool {
	switch {
	case slices.ContainsFunc(c.Hubs(), func(hub *Hub) bool { return hub.Engine == claim.Owner.Engine && !c.IsCurrent(hub) }) && !c.isSurelyOf(owner, subject):
		return false // A silent hub may have taken the object up.
	case owner == nil:
		return c.wasHere(claim, lastWriteOf(claim, subject)) && !c.isUnrouted(claim.Owner) && c.isGone(ctx, claim)
	case claim.Hook:
		return false
	case owner.Lists(subject.Ref) == gitops.Dropped:
		return true
	case !owner.Complete || owner.Kind.Generator:
		return owner.Complete
	// An owner that does not list the object may be a namesake of one on a hub.
	case c.hasHubWriter(owner.Kind.Engine, subject.Ref.HomeNamespace()):
		return false
	case IsMirrored(owner):
		return !c.mayRunOnUnlinkedHub(owner.Kind.Engine)
	default:
		return owner.InCluster && c.linkTrouble(owner.Kind.Engine) == "" && len(c.unlinkedIdentities()) == 0
	}
}

// isSurelyOf is true of an owner in this cluster that itself calls the object left over.
func (Cluster) isSurelyOf(owner *gitops.Owner, subject gitops.Subject) bool {
	return owner != nil && !IsMirrored(owner) && owner.Lists(subject.Ref) == gitops.Dropped
}

// wasHere reports whether the guard has seen the owner that a mark names, late enough for a write at that time to be that owner's.
func (c Cluster) wasHere(claim gitops.Claim, writtenAt time.Time) bool {
	var keys []string
	for _, ref := range claim.Candidates {
		// An engine whose API is gone does not run here.
		if _, isServed := c.Catalog.Serves(engines.KeyOf(ref)); isServed {
			keys = append(keys, RosterKey(ref, ""))
		}
	}
	for _, hub := range c.Hubs() {
		keys = append(keys, RosterKey(claim.Owner, hub.ID))
	}
	roster := c.Roster().Owners
	return slices.ContainsFunc(keys, func(key string) bool {
		since, isListed := roster[key]
		goneAt, err := time.Parse(time.RFC3339, since)
		return isListed && (err != nil || !writtenAt.After(goneAt.Add(lastWrites)))
	})
}

// lastWriteOf is when the engine that a mark names has last changed an object, or zero.
func lastWriteOf(claim gitops.Claim, subject gitops.Subject) (last time.Time) {
	for _, manager := range subject.Old.Managers() {
		if at, _ := time.Parse(time.RFC3339, manager.Time); at.After(last) && engines.KindOf(claim.Owner).Engine.Role(manager.Name).WritesGit() {
			last = at
		}
	}
	return last
}

// isGone asks the API server, since the catalog may just be behind. A kind that it does not serve has no owners.
func (c Cluster) isGone(ctx context.Context, claim gitops.Claim) bool {
	if _, isCached := c.Reader.(noReads); isCached {
		return false
	}
	return !slices.ContainsFunc(claim.Candidates, func(ref v1alpha1.OwnerRef) bool {
		_, isServed := c.Catalog.Serves(engines.KeyOf(ref))
		_, isGone := c.ReadOwner(ctx, ref)
		return isServed && !isGone
	})
}
