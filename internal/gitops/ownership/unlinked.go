package ownership

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/wildcard"
)

// No inventory here lists the objects of a hub with no link, so what the guard cannot see may be that hub's: a CRD that Argo CD
// leaves unmarked, or an object of a kind that cannot be listed. That counts only in a cluster that shows a sign of such a hub.

const unfinishedSearch = "The search for the marks of a hub with no link did not get to its end."

// writtenBy is the topic of the Namespaces that an engine has written.
type writtenBy struct{ engine string }

// writersOf has a kind of owner for each engine's entry in an object's managedFields.
func writersOf(object *fields.Object) (kinds []*gitops.OwnerKind) {
	for _, manager := range object.Managers() {
		for _, engine := range engines.All {
			if own := engine.OwnerKinds(); engine.Role(manager.Name).WritesGit() {
				kinds = append(kinds, own[max(0, slices.IndexFunc(own, func(kind *gitops.OwnerKind) bool { return kind.Account == manager.Name }))])
			}
		}
	}
	return kinds
}

// isStranger is true of an engine that has no linked hub and no owner here, nor one on the Roster.
func (c Cluster) isStranger(engine gitops.Engine) bool {
	if slices.ContainsFunc(c.Hubs(), func(hub *Hub) bool { return hub.Engine == engine.Name() }) {
		return false
	}
	for key := range c.Roster().Owners {
		// The Roster has the owners of a hub for a moment after that is unlinked.
		if !strings.Contains(key, "@") && slices.ContainsFunc(engine.OwnerKinds(), func(kind *gitops.OwnerKind) bool { return strings.HasPrefix(key, kind.Kind+"/") }) {
			return false
		}
	}
	return !slices.ContainsFunc(c.Owners.All(), func(owner *gitops.Owner) bool { return owner.Kind.Engine == engine })
}

// seesHub goes only by what no tenant can bring about.
func (c Cluster) seesHub() bool {
	return len(c.Hubs()) > 0 || len(c.unlinkedIdentities()) > 0 ||
		slices.ContainsFunc(engines.All, func(engine gitops.Engine) bool { return c.hasHubWriter(engine, "") })
}

// linkTrouble says why a linked hub's engine may have objects here that no mirror lists. It is empty if all is well.
func (c Cluster) linkTrouble(engine gitops.Engine) string {
	for _, hub := range c.Hubs() {
		if hub.Engine == engine.Name() && !c.IsCurrent(hub) {
			return fmt.Sprintf("The link of the hub %s %s.", hub.Name, c.Silence(hub))
		}
	}
	for _, lost := range c.UnroutedOwners() {
		if lost.Engine == engine.Name() {
			return fmt.Sprintf("The link cannot tell where %s deploys.", lost)
		}
	}
	return ""
}

// UnroutedOwners are those that a hub has mirrored here, and whose destination its link no longer finds.
func (c Cluster) UnroutedOwners() (refs []v1alpha1.OwnerRef) {
	for _, lost := range catalog.About[*gitops.Owner](c.Catalog, gitops.Unrouted) {
		if len(c.Owners.Mirrors(lost.Ref)) == 0 {
			refs = append(refs, lost.Ref)
		}
	}
	return refs
}

// unlinkedIdentities pass as engines here, and no link writes as them. A hub needs one, but a local engine may use one too.
func (c Cluster) unlinkedIdentities() []string {
	if c.Config.NoUnlinkedHubs {
		return nil
	}
	return slice.Without(slices.Concat(c.Roster().HubAccounts, c.Config.Identities.Engines), func(identity string) bool {
		return slices.Contains(c.HubIdentities(), identity)
	})
}

// spareIdentities are the unlinked ones that no engine whose owners are known seems to use.
func (c Cluster) spareIdentities() []string {
	return slice.Without(c.unlinkedIdentities(), func(identity string) bool {
		// A Hub does not say which groups its identity is in.
		if slices.ContainsFunc(c.HubIdentities(), func(linked string) bool {
			return wildcard.Match(identity, linked) || strings.HasPrefix(identity, "group:")
		}) {
			return true
		}
		return strings.HasPrefix(identity, serviceaccount.ServiceAccountUsernamePrefix) && !slices.Contains(c.Roster().HubAccounts, identity) &&
			(c.isBesideEngine(identity) || c.isImpersonated(identity))
	})
}

func (c Cluster) isBesideEngine(account string) bool {
	return slices.ContainsFunc(engines.All, func(engine gitops.Engine) bool {
		return wildcard.MatchAny(gitops.Accounts(*engine.Namespaces(c.Config), "*"), account) && !c.isStranger(engine)
	})
}

func (c Cluster) mayRunOnUnlinkedHub(engine gitops.Engine) bool {
	mayBeIts := func(identity string) bool {
		return identity == engine.HubAccount() || !slices.Contains(c.Roster().HubAccounts, identity)
	}
	return !c.Config.NoUnlinkedHubs && (c.isStranger(engine) || c.hasHubWriter(engine, "") || slices.ContainsFunc(c.spareIdentities(), mayBeIts))
}

// unnamedOwnerOf is nil unless an object was written by an engine that may have owners which are not known here. The owner has no name.
func (c Cluster) unnamedOwnerOf(object *fields.Object) *v1alpha1.OwnerRef {
	for _, kind := range writersOf(object) {
		if c.linkTrouble(kind.Engine) != "" || c.mayRunOnUnlinkedHub(kind.Engine) {
			return &v1alpha1.OwnerRef{Engine: kind.Engine.Name(), Kind: kind.Kind}
		}
	}
	return nil
}

// whyOwnersMayBeUnknown is empty if nothing shows that a hub has objects in a container which no mirror lists.
func (c Cluster) whyOwnersMayBeUnknown(ctx context.Context, container gitops.Subject) string {
	for _, engine := range engines.All {
		if trouble := c.linkTrouble(engine); trouble != "" {
			return trouble
		}
	}
	const wayOut = " If no such hub deploys here, an admin can set the chart's value noUnlinkedHubs."
	if maker := c.unnamedOwnerOf(container.Old); maker != nil {
		return maker.Engine + " has made it, perhaps from a hub with no link." + wayOut
	}
	if sign := c.signOfHub(ctx, container.Ref, container.Old.CreatedAt()); sign != "" {
		return sign + wayOut
	}
	return ""
}

// SignOfHub says why some Namespaces, or all, may hold the Secrets of a hub with no link. It may be empty.
func (c Cluster) SignOfHub(ctx context.Context) string {
	if sign := c.signOfHub(ctx, v1alpha1.ObjectRef{Kind: namespaces.Kind}, time.Time{}); sign != "" {
		return sign
	}
	for _, engine := range slice.Where(engines.All, c.hasWrittenNamespace) {
		if c.mayRunOnUnlinkedHub(engine) {
			return engine.Name() + " has made Namespaces here, perhaps from a hub with no link."
		}
	}
	return ""
}

// signOfHub is for a CRD or a Namespace. A Namespace with no name stands for any of them.
func (c Cluster) signOfHub(ctx context.Context, container v1alpha1.ObjectRef, createdAt time.Time) string {
	if c.Config.NoUnlinkedHubs {
		return ""
	}
	if writer := c.hubWriterFor(container); writer != nil {
		return fmt.Sprintf("%s has sent a write as %s, which may be on a hub with no link.", writer.User, writer.Owner)
	}
	if spare := c.spareIdentities(); len(spare) > 0 {
		// An app that comes to its own cluster from outside needs an identity too.
		isAfar := func(owner *gitops.Owner) bool { return owner != nil && !owner.InCluster }
		isOwnAfar := func(ref v1alpha1.OwnerRef) bool { return isAfar(c.Owners.Get(ref)) }
		var found findings
		if slices.ContainsFunc(c.Owners.All(), isAfar) {
			found = c.search(ctx, surveyed, isOwnAfar)
		}
		switch {
		case slices.ContainsFunc(found.owners, isOwnAfar):
		case found.failed:
			return unfinishedSearch
		default:
			return spare[0] + " passes as an engine, and may belong to a hub with no link."
		}
	}
	if len(slice.Where(engines.All, c.isStranger)) == len(engines.All) {
		return "This cluster has no app of its own, so a hub with no link may manage it."
	}
	return c.surveyedSign(ctx, container, createdAt)
}

func (c Cluster) hasWrittenNamespace(engine gitops.Engine) bool {
	return len(catalog.About[*Namespace](c.Catalog, catalog.TopicOf(writtenBy{engine.Name()}))) > 0
}
