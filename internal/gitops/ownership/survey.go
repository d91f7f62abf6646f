package ownership

import (
	"context"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// What a hub created while the guard was not watching shows only by its marks, which a survey looks for. Any tenant can plant
// a mark, so a survey takes no other ones. What a hub creates at other times, the guard sees for itself, with the user.

// These keep the Roster within etcd's limit.
const (
	mostMarks   = 100
	largestMark = 1000
)

var surveyed = append([]v1alpha1.ObjectRef{
	{Version: "v1", Kind: namespaces.Kind, Resource: namespaces.Resource},
	{Group: rbacv1.GroupName, Version: "v1", Kind: "ClusterRoleBinding", Resource: "clusterrolebindings"},
	{Group: rbacv1.GroupName, Version: "v1", Kind: "RoleBinding", Resource: "rolebindings"},
}, gitops.UsualResources()...)

// IsSurveyed is false until the Roster has a survey, and again when a hub is linked or unlinked, since that changes which marks are known.
func (c Cluster) IsSurveyed() bool {
	return c.Roster().SurveyedAt != nil && slices.Equal(c.Roster().SurveyedHubs, c.HubIDs())
}

// HubIDs are the names of the Hubs, in order.
func (c Cluster) HubIDs() (ids []string) {
	for _, hub := range c.Hubs() {
		ids = append(ids, hub.ID)
	}
	return ids
}

// Survey finds the marks that the Roster is to have, with those first that are no leftovers. Those are the ones that it has,
// and those on objects that were created since a time. The Reader must be a Searcher.
func (c Cluster) Survey(ctx context.Context, since time.Time) ([]v1alpha1.UnknownMark, error) {
	searcher, _ := c.Reader.(Searcher)
	before := c.Roster().UnknownMarks
	// Both maps are by MayBeLeftover. Marks for which there was no room come in later.
	isFull := len(before) >= mostMarks
	found, wasCut := map[bool][]v1alpha1.UnknownMark{}, map[bool]bool{true: isFull, false: isFull && !before[len(before)-1].MayBeLeftover}
	isKnown := map[string]bool{}
	for _, engine := range engines.All {
		isKnown[engine.Name()] = !c.isStranger(engine)
	}
	for _, kind := range surveyed {
		err := searcher.Visit(ctx, kind, func(object *fields.Object) bool {
			ref := kind
			ref.Namespace, ref.Name = object.Get("metadata", "namespace").Text(), object.Get("metadata", "name").Text()
			mark, writtenAt := c.unknownMarkOn(gitops.Subject{Ref: ref, Old: object})
			if mark == nil {
				return true
			}
			isAlike := func(other v1alpha1.UnknownMark) bool {
				return other.Owner.Engine == mark.Owner.Engine && other.Object.HomeNamespace() == ref.HomeNamespace()
			}
			earlier := slices.IndexFunc(before, isAlike)
			mark.MayBeLeftover = isKnown[mark.Owner.Engine]
			switch {
			case !object.CreatedAt().Before(since):
				mark.FoundAt = metav1.NewTime(c.Now).Rfc3339Copy()
			case earlier >= 0:
				// No engine writes to a leftover. The guard sees no update by a hub that shares a known engine's identity.
				mark.FoundAt = before[earlier].FoundAt
				mark.MayBeLeftover = before[earlier].MayBeLeftover && !writtenAt.After(mark.FoundAt.Time)
			case wasCut[mark.MayBeLeftover]:
				mark.FoundAt = before[len(before)-1].FoundAt
			default:
				return true
			}
			others := found[mark.MayBeLeftover]
			if at := slices.IndexFunc(others, isAlike); at < 0 && len(others) < mostMarks {
				found[mark.MayBeLeftover] = append(others, *mark)
			} else if at >= 0 && others[at].FoundAt.Before(&mark.FoundAt) {
				others[at] = *mark
			}
			return true
		})
		// An API server can have a kind turned off.
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("listing %s: %w", kind.Resource, err)
		}
	}
	marks := slices.Concat(found[false], found[true])
	return marks[:min(len(marks), mostMarks)], nil
}

// unknownMarkOn is nil unless an engine has written an object, and the guard has seen no owner that its marks name.
func (c Cluster) unknownMarkOn(subject gitops.Subject) (unknown *v1alpha1.UnknownMark, writtenAt time.Time) {
	for _, engine := range engines.All {
		for _, claim := range engine.Claims(c.View, subject) {
			if claim.Fault != nil || claim.Doubtful {
				continue
			}
			mark := &v1alpha1.UnknownMark{Object: subject.Ref, Owner: claim.Owner}
			if claim.Hook || c.cachedOwner(claim, subject.Ref) != nil || c.IsExplained(*mark) || c.wasHere(claim, lastWriteOf(claim, subject)) {
				return nil, writtenAt
			}
			if !subject.Old.Terminating() && len(plain.JSON(mark)) <= largestMark {
				unknown, writtenAt = mark, lastWriteOf(claim, subject)
			}
		}
	}
	return unknown, writtenAt
}

// IsExplained reports whether an owner that is known now accounts for a mark, as after a hub is linked.
func (c Cluster) IsExplained(mark v1alpha1.UnknownMark) bool {
	return c.namedBy(mark.Owner, mark.Object) != nil || c.isListed(mark.Owner, mark.Object)
}

// surveyedSign says why a Namespace or a CRD may hold what a hub created while the guard was not watching. It may be empty.
func (c Cluster) surveyedSign(ctx context.Context, container v1alpha1.ObjectRef, createdAt time.Time) string {
	marks := c.Roster().UnknownMarks
	if _, searches := c.Reader.(Searcher); searches && !c.IsSurveyed() {
		if found, err := c.Survey(ctx, time.Time{}); err == nil {
			marks = found
		} else if !apierrors.IsForbidden(err) {
			return unfinishedSearch
		}
	}
	// Leftovers of old apps are common, so they need another hint at a hub.
	// A CRD is seldom deleted, and takes objects from every namespace with it, so for that they need none.
	countsLeftovers := !container.IsNamespace() || len(c.unlinkedIdentities()) > 0
	for _, mark := range marks {
		if (countsLeftovers || !mark.MayBeLeftover) && !createdAt.After(mark.FoundAt.Time) && !c.IsExplained(mark) {
			return fmt.Sprintf("%s has the mark of %s, which may be on a hub with no link. That counts only for Namespaces and CRDs from before %s.",
				mark.Object, mark.Owner, timetext.Format(mark.FoundAt.Add(time.Second)))
		}
	}
	return ""
}
