package ownership

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// No inventory here lists the objects of a hub with no link, so what the guard cannot see may be that hub's: a CRD that Argo CD
// leaves unmarked, or an object of a kind that cannot be listed. That counts only in a cluster that shows a sign of such a hub.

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

// isStranger is true of an engine that has no owner or mirror here, nor one on the Roster.
func (c Cluster) isStranger(engine gitops.Engine) bool {
	for key := range c.Roster().Owners {
		if slices.ContainsFunc(engine.OwnerKinds(), func(kind *gitops.OwnerKind) bool { return strings.HasPrefix(key, kind.Kind+"/") }) {
			return false
		}
	}
	return !slices.ContainsFunc(c.Owners.All(), func(owner *gitops.Owner) bool { return owner.Kind.Engine == engine })
}

// linkTrouble says why a linked hub's engine may have objects here that no mirror lists. It is empty if all is well.
func (c Cluster) linkTrouble(engine gitops.Engine) string {
	for _, hub := range c.Hubs() {
		if hub.Engine == engine.Name() && !c.IsCurrent(hub) {
			return fmt.Sprintf("The link of the hub %s %s.", hub.Name, c.Silence(hub))
		}
	}
	for _, lost := range catalog.About[*gitops.Owner](c.Catalog, gitops.Unrouted) {
		if lost.Kind.Engine == engine && len(c.Owners.Mirrors(lost.Ref)) == 0 {
			return fmt.Sprintf("The link cannot tell where %s deploys.", lost.Ref)
		}
	}
	return ""
}

// unlinkedIdentities pass as engines here, and no link writes as them. A hub needs one, but a local engine may use one too.
func (c Cluster) unlinkedIdentities() []string {
	return slice.Without(slices.Concat(c.Roster().HubAccounts, c.Config.Identities.Engines), func(identity string) bool {
		return slices.Contains(c.HubIdentities(), identity)
	})
}

// unnamedOwnerOf is nil unless an object was written by an engine that may have owners which are not known here. The owner has no name.
func (c Cluster) unnamedOwnerOf(object *fields.Object) *v1alpha1.OwnerRef {
	for _, kind := range writersOf(object) {
		// Any other ServiceAccount is most often one that a local engine impersonates.
		isForHub := func(identity string) bool {
			account := kind.Engine.HubAccount()
			return identity == gitops.Account(account.Namespace, account.Name) || !strings.HasPrefix(identity, serviceaccount.ServiceAccountUsernamePrefix)
		}
		if c.linkTrouble(kind.Engine) != "" || slices.ContainsFunc(c.unlinkedIdentities(), isForHub) || c.isStranger(kind.Engine) {
			return &v1alpha1.OwnerRef{Engine: kind.Engine.Name(), Kind: kind.Kind}
		}
	}
	return nil
}

// looksLikeSpoke is true if every engine is a stranger here, or if one that is has written a Namespace. A new cluster looks
// the same, and so does one whose engine was retired.
func (c Cluster) looksLikeSpoke() bool {
	strangers := slice.Where(engines.All, c.isStranger)
	return len(strangers) == len(engines.All) || slices.ContainsFunc(strangers, func(engine gitops.Engine) bool {
		return len(catalog.About[*Namespace](c.Catalog, catalog.TopicOf(writtenBy{engine.Name()}))) > 0
	})
}

// signOfHub says why a hub may have objects here that no mirror lists. It is empty if nothing shows that, and makes no API call.
func (c Cluster) signOfHub() string {
	unlinked := c.unlinkedIdentities()
	for _, engine := range engines.All {
		if trouble := c.linkTrouble(engine); trouble != "" {
			return trouble
		}
		if account := engine.HubAccount(); slices.Contains(unlinked, gitops.Account(account.Namespace, account.Name)) && c.isStranger(engine) {
			return fmt.Sprintf("This cluster has the account %s, which is for a hub, and no link uses it.", account)
		}
	}
	if len(unlinked) > 0 && c.looksLikeSpoke() {
		return unlinked[0] + " passes as an engine, and seems to have no app in this cluster."
	}
	return ""
}

// markOfHub looks all over the cluster for the mark of an owner that is not known. It is empty if it has found none.
func (c Cluster) markOfHub(ctx context.Context) (sign string, failed bool) {
	isUnknown := func(ref v1alpha1.OwnerRef) bool { return c.Owners.Get(ref) == nil }
	found := c.search(ctx, gitops.UsualResources(), isUnknown)
	if at := slices.IndexFunc(found.owners, isUnknown); at >= 0 {
		return fmt.Sprintf("This cluster has objects of %s, which may be on a hub.", found.owners[at]), false
	}
	return "", found.failed
}
