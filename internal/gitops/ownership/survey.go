package ownership

import (
	"context"
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// A hub that only creates objects, or has been quiet since the guard came, sends the guard no write. Its marks still show it.
// Listing a whole cluster takes too long for a request, so a survey does that in the background, and the Roster keeps the result.

// largestMark keeps the Roster within etcd's limit, since a mark can be of any length.
const largestMark = 1000

var (
	roleBindings = v1alpha1.ObjectRef{Group: rbacv1.GroupName, Version: "v1", Kind: "RoleBinding", Resource: "rolebindings"}
	// surveyed starts with the kind that shows which namespaces have tenants.
	surveyed = append([]v1alpha1.ObjectRef{
		roleBindings,
		{Group: rbacv1.GroupName, Version: "v1", Kind: "ClusterRoleBinding", Resource: "clusterrolebindings"},
		{Version: "v1", Kind: namespaces.Kind, Resource: namespaces.Resource},
	}, gitops.UsualResources()...)
)

// Survey finds the latest mark of an unknown owner that shows a hub. It may be nil. The Reader must be a Searcher.
func (c Cluster) Survey(ctx context.Context) (latest *v1alpha1.UnknownMark, err error) {
	searcher, _ := c.Reader.(Searcher)
	hasTenants, accepted, forgotten := map[string]bool{}, acceptedUntil(c.Roster()), forgottenUntil(c.Roster())
	for _, kind := range surveyed {
		err := searcher.Visit(ctx, kind, func(object *fields.Object) bool {
			ref := kind
			ref.Namespace, ref.Name = object.Get("metadata", "namespace").Text(), object.Get("metadata", "name").Text()
			if kind == roleBindings {
				hasTenants[ref.Namespace] = true
			}
			mark := c.unknownMarkOn(gitops.Subject{Ref: ref, Old: object})
			if mark == nil || latest != nil && !mark.WrittenAt.After(latest.WrittenAt.Time) {
				return true
			}
			// A tenant may have planted it, or its owner may have been here.
			if isDoubtful := hasTenants[ref.HomeNamespace()] || !mark.WrittenAt.After(forgotten); !isDoubtful || !mark.WrittenAt.After(accepted) {
				latest = mark
			}
			return true
		})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind.Resource, err)
		}
	}
	return latest, nil
}

// acceptedUntil is the time up to which a doubtful mark counts too: when the guard came. A tenant can write any time
// into managedFields, so after the first survey this can only go back.
func acceptedUntil(roster *v1alpha1.Roster) time.Time {
	switch mark := roster.UnknownMark; {
	case mark != nil && mark.WrittenAt.Before(&roster.CreationTimestamp):
		return mark.WrittenAt.Time
	case mark != nil || !roster.Surveyed:
		return roster.CreationTimestamp.Time
	default:
		return time.Time{}
	}
}

// forgottenUntil is zero unless the Roster is full. It then has dropped the owners that went before the earliest that it lists.
func forgottenUntil(roster *v1alpha1.Roster) (earliest time.Time) {
	if len(roster.Owners) < v1alpha1.MostOnRoster {
		return earliest
	}
	for _, since := range roster.Owners {
		if goneAt, err := time.Parse(time.RFC3339, since); err == nil && (earliest.IsZero() || goneAt.Before(earliest)) {
			earliest = goneAt
		}
	}
	return earliest
}

// unknownMarkOn is nil unless an engine has written an object in this cluster, and the guard has seen no owner that its marks name.
func (c Cluster) unknownMarkOn(subject gitops.Subject) (unknown *v1alpha1.UnknownMark) {
	for _, engine := range engines.All {
		for _, claim := range engine.Claims(c.View, subject) {
			if claim.Fault != nil || claim.Doubtful {
				continue
			}
			mark := &v1alpha1.UnknownMark{Object: subject.Ref, Owner: claim.Owner, WrittenAt: metav1.NewTime(lastWriteOf(claim, subject))}
			if claim.Hook || c.cachedOwner(claim, subject.Ref) != nil || c.IsExplained(mark) || c.wasHere(claim, mark.WrittenAt.Time) {
				return nil
			}
			// A restore from a backup keeps the times of another cluster's writes.
			isCopy := mark.WrittenAt.Add(lastWrites).Before(subject.Old.CreatedAt())
			if !isCopy && !subject.Old.Terminating() && len(plain.JSON(mark)) <= largestMark {
				unknown = mark
			}
		}
	}
	return unknown
}

// IsExplained reports whether an owner that is known now accounts for a mark, as after a hub is linked.
func (c Cluster) IsExplained(mark *v1alpha1.UnknownMark) bool {
	return c.namedBy(mark.Owner, mark.Object) != nil || c.isListed(mark.Owner, mark.Object)
}

// surveyedSign says why a Namespace may hold a hub's objects, going by the last survey. With no name, it speaks of any.
func (c Cluster) surveyedSign(name string) string {
	mark := c.Roster().UnknownMark
	if mark == nil || c.IsExplained(mark) {
		return ""
	}
	sign := fmt.Sprintf("%s has the mark of %s, which may be on a hub with no link.", mark.Object, mark.Owner)
	switch since, namespace := c.knowsOwnersSince(mark.Owner.Engine), catalog.Get[*Namespace](c.Catalog, namespaces.Key("", name)); {
	case mark.WrittenAt.After(since):
		return sign
	// Such a mark is often a leftover, and shows nothing about the time that the guard has watched.
	case name == "" || namespace != nil && !namespace.createdAt.After(since):
		return fmt.Sprintf("%s That counts only for Namespaces from before %s.", sign, timetext.Format(since.Add(time.Second)))
	default:
		return ""
	}
}

// knowsOwnersSince is when the guard came or, if that was later, a link of the engine. An app that went before then is unknown.
func (c Cluster) knowsOwnersSince(engine string) time.Time {
	since := c.Roster().CreationTimestamp.Time
	for _, hub := range c.Hubs() {
		if hub.Engine == engine && hub.createdAt.After(since) {
			since = hub.createdAt
		}
	}
	return since
}
