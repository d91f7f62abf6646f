package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/timetext"
)

const (
	// LongestSilence is how long after a heartbeat a hub's mirrors count as current.
	LongestSilence = 20 * time.Second
	// LinkLag allows for a change on the hub that the link has not heard of when it sends a heartbeat.
	LinkLag = time.Second
)

var (
	hubs    = ownKind("Hub", "hubs", digestHub)
	mirrors = ownKind("Mirror", "mirrors", digestMirror)
)

func ownKind(kind, resource string, digest func(*fields.Object) any) catalog.Kind {
	return catalog.Kind{Group: v1alpha1.Group, Kind: kind, Resource: resource, Versions: []string{v1alpha1.GroupVersion.Version}, Custom: true, Digest: digest}
}

// Hub is the digest of a Hub.
type Hub struct {
	v1alpha1.HubSpec

	// ID is the object's name.
	ID string
	// HeardAt is when the last heartbeat was stored, by this cluster's clock. It is zero before the first.
	HeardAt time.Time
}

const anyHub = "hub"

// Topics implements catalog.Indexed.
func (*Hub) Topics() []catalog.Topic { return []catalog.Topic{catalog.TopicOf(anyHub)} }

func digestHub(object *fields.Object) any {
	hub := &Hub{ID: object.Get("metadata", "name").Text()}
	_ = object.Get("spec").Into(&hub.HubSpec) // The CRD's schema has checked the shape.
	for _, manager := range object.Managers() {
		if manager.Name == v1alpha1.LinkManager && hub.Heartbeat != nil && hub.Since != nil {
			hub.HeardAt, _ = time.Parse(time.RFC3339, manager.Time)
		}
	}
	return hub
}

// digestMirror keeps nothing of a kind that only a later release knows.
func digestMirror(object *fields.Object) any {
	mirrored := &gitops.Mirrored{Name: object.Get("metadata", "name").Text()}
	_, _ = object.Get("spec").Into(&mirrored.Spec), object.Get("status").Into(&mirrored.Status) // The CRD's schema has checked the shapes.
	kind := engines.KindOf(mirrored.Spec.Owner)
	reflected, err := jsonview.Parse(mirrored.Spec.Object)
	if kind == nil || kind.Remote == nil || err != nil || mirrored.Spec.Identity == "" {
		return nil
	}
	owner := kind.Read(fields.NewObject(reflected))
	owner.Ref, owner.Mirrored, mirrored.Spec.Object = mirrored.Spec.Owner, mirrored, ""
	return owner
}

// IsMirrored is false of nil.
func IsMirrored(owner *gitops.Owner) bool { return owner != nil && owner.Mirrored != nil }

// Hubs are those that have linked to this cluster, in the order of their IDs.
func (c Cluster) Hubs() []*Hub {
	return slices.SortedFunc(slices.Values(catalog.About[*Hub](c.Catalog, catalog.TopicOf(anyHub))), func(a, b *Hub) int { return cmp.Compare(a.ID, b.ID) })
}

// HubIdentities are the users that the linked hubs write as.
func (c Cluster) HubIdentities() (identities []string) {
	for _, hub := range c.Hubs() {
		identities = append(identities, hub.Identity)
	}
	return slice.SortedSet(identities)
}

// HubOf is never nil. For a Hub that is gone, it has never been heard of.
func (c Cluster) HubOf(owner *gitops.Owner) *Hub { return hubNamed(c.Catalog, owner.Mirrored.Spec.Hub) }

func hubNamed(known *catalog.Catalog, id string) *Hub {
	return cmp.Or(catalog.Get[*Hub](known, hubs.Key("", id)), &Hub{ID: id, HubSpec: v1alpha1.HubSpec{Name: id}})
}

// IsCurrent reports whether a hub's mirrors may prove anything.
func (c Cluster) IsCurrent(hub *Hub) bool { return c.Now.Sub(hub.HeardAt) <= LongestSilence }

// MirroringHubs are those that have sent a heartbeat, and whose mirrors are here. It looks at every owner.
func (c Cluster) MirroringHubs() []*Hub {
	return slice.Where(c.Hubs(), func(hub *Hub) bool {
		return !hub.HeardAt.IsZero() &&
			slices.ContainsFunc(c.Owners.All(), func(owner *gitops.Owner) bool { return IsMirrored(owner) && owner.Mirrored.Spec.Hub == hub.ID })
	})
}

// freshest prefers a linked hub's mirror to what an earlier link has left behind.
func freshest(known *catalog.Catalog, owners []*gitops.Owner) *gitops.Owner {
	var latest time.Time
	for _, owner := range owners {
		if heard := hubNamed(known, owner.Mirrored.Spec.Hub).HeardAt; heard.After(latest) {
			latest = heard
		}
	}
	return first(slice.Where(owners, func(owner *gitops.Owner) bool {
		return latest.Sub(hubNamed(known, owner.Mirrored.Spec.Hub).HeardAt) <= LongestSilence
	}))
}

// MirrorOf carries a window's relayed pause, and is nil if there is none. A mirror gets a new name when its hub's credentials change.
func (c Cluster) MirrorOf(record *v1alpha1.BreakGlass) *gitops.Owner {
	relay := record.Relay()
	if relay == nil {
		return nil
	}
	named := catalog.Get[*gitops.Owner](c.Catalog, mirrors.Key("", relay.Mirror))
	current := slice.Where(c.Owners.Mirrors(*record.Spec.Owner), func(owner *gitops.Owner) bool {
		return c.HubOf(owner).Name == relay.Hub && c.IsCurrent(c.HubOf(owner))
	})
	if slices.Contains(current, named) {
		return named
	}
	return cmp.Or(first(current), named)
}

// isUnrouted is true of an owner that a hub still has, although its link cannot tell where that deploys.
func (c Cluster) isUnrouted(ref v1alpha1.OwnerRef) bool {
	return slices.ContainsFunc(catalog.About[*gitops.Owner](c.Catalog, gitops.MirrorsOf(ref)), func(owner *gitops.Owner) bool { return owner.Mirrored.Spec.Unrouted })
}

// WhyAmbiguous is not nil if several owners mark their objects alike, so that a record could not tell which one it means.
func (c Cluster) WhyAmbiguous(ref v1alpha1.OwnerRef) error {
	switch owner, mirrored := c.Owners.Get(ref), c.Owners.Mirrors(ref); {
	case len(mirrored) > 0 && !IsMirrored(owner):
		return fmt.Errorf("both this cluster and the hub %s have an app that marks its objects as %s", c.HubOf(first(mirrored)).Name, ref)
	case len(slice.Where(mirrored, func(other *gitops.Owner) bool { return c.IsCurrent(c.HubOf(other)) })) > 1:
		return fmt.Errorf("several hubs have an app that marks its objects as %s", ref)
	default:
		return nil
	}
}

// Reflection reads a mirrored owner's copy.
func (c Cluster) Reflection(ctx context.Context, owner *gitops.Owner) (*fields.Object, error) {
	_, mirror, err := c.ReadByKey(ctx, mirrors.Key("", owner.Mirrored.Name))
	if err != nil {
		return nil, err
	}
	reflected, err := jsonview.Parse(mirror.Get("spec", "object").Text())
	return fields.NewObject(reflected), err
}

// OnHubOf is the Cluster whose owners are those that one hub has mirrored. It looks at every owner.
func (c Cluster) OnHubOf(owner *gitops.Owner) Cluster {
	cluster := c.HubOf(owner).Cluster
	c.Owners = among{c.Owners, slice.Where(c.Owners.All(), func(other *gitops.Owner) bool { return IsMirrored(other) && c.HubOf(other).Cluster == cluster })}
	return c
}

// namedBy is the owner that a record names for an object, or nil. Of several namesakes, that is the one which lists the object.
func (c Cluster) namedBy(ref v1alpha1.OwnerRef, object v1alpha1.ObjectRef) *gitops.Owner {
	return c.cachedOwner(gitops.Claim{Owner: ref, Candidates: []v1alpha1.OwnerRef{ref}}, object)
}

// StatusOf is an object's owner, if its status is known and current.
func (c Cluster) StatusOf(ref v1alpha1.OwnerRef, object v1alpha1.ObjectRef) (*gitops.Owner, gitops.Sight) {
	owner := c.namedBy(ref, object)
	if !IsMirrored(owner) {
		return owner, gitops.Sight{}
	}
	hub := c.HubOf(owner)
	if !c.IsCurrent(hub) {
		return nil, gitops.Sight{}
	}
	return owner, gitops.Sight{From: hub.Since.Time, To: hub.HeardAt.Add(-LinkLag)}
}

// ErrUnlinked is for an owner that is in no cluster that the guard can see.
var ErrUnlinked = errors.New("is not in this cluster, and no hub's link has mirrored it")

// WhyUnreachable says why a request for an owner, which is nil if it is unknown, would not get to its engine.
func (c Cluster) WhyUnreachable(ref v1alpha1.OwnerRef) error {
	switch owner := c.Owners.Get(ref); {
	case owner == nil:
		return fmt.Errorf("%s %w", ref, ErrUnlinked)
	case !IsMirrored(owner):
		return nil
	case !c.IsCurrent(c.HubOf(owner)):
		return fmt.Errorf("%s is on the hub %s, whose link %s", ref, c.HubOf(owner).Name, c.Silence(c.HubOf(owner)))
	default:
		return nil
	}
}

// Silence reads like "has been silent for 5m".
func (c Cluster) Silence(hub *Hub) string {
	if hub.HeardAt.IsZero() {
		return "has sent no heartbeat"
	}
	return "has been silent for " + timetext.Roughly(c.Now.Sub(hub.HeardAt))
}

// treatment is the engine's, with what only the hub could work out for a mirrored owner.
func (c Cluster) treatment(kind *gitops.OwnerKind, subject gitops.Subject, owner *gitops.Owner) gitops.Treatment {
	treatment := kind.Engine.Treatment(c.View, subject, owner)
	if !IsMirrored(owner) {
		return treatment
	}
	spec := owner.Mirrored.Spec
	treatment.Sources, treatment.Account, treatment.OtherAccounts = spec.Sources, "", spec.Accounts
	for _, common := range spec.Ignore {
		if rule := ignore.Spec(common); rule.Selects(subject.Ref) {
			treatment.Ignore = append(treatment.Ignore, rule.Rule("the settings of "+owner.Ref.Engine+" on the hub "+c.HubOf(owner).Name))
		}
	}
	return treatment
}
