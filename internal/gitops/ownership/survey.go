package ownership

import (
	"context"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// What a hub created before the guard came shows only by its marks, which a survey looks for. Any tenant can plant a mark,
// so later surveys only take marks off the Roster. What a hub creates later, the guard sees for itself, with the user.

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

// IsSurveyed is false until the Roster has a survey, and again when a hub is linked: a second one may have written under that identity.
func (c Cluster) IsSurveyed() bool {
	at := c.Roster().SurveyedAt
	return at != nil && !c.LastLinkedAt().After(at.Time)
}

// LastLinkedAt is when the newest Hub was made, by the API server's clock. It may be zero.
func (c Cluster) LastLinkedAt() (last time.Time) {
	for _, hub := range c.Hubs() {
		if hub.createdAt.After(last) {
			last = hub.createdAt
		}
	}
	return last
}

// Survey finds the marks that the Roster is to have, with those first that no engine here can have left. The Reader must be a Searcher.
func (c Cluster) Survey(ctx context.Context) ([]v1alpha1.UnknownMark, error) {
	searcher, _ := c.Reader.(Searcher)
	before := c.Roster().UnknownMarks
	// Both maps are by MayBeLocal. Marks for which there was no room come in later.
	found, takesNew := map[bool][]v1alpha1.UnknownMark{}, map[bool]bool{
		true:  !c.IsSurveyed() || len(before) >= mostMarks,
		false: !c.IsSurveyed() || len(before) >= mostMarks && !before[len(before)-1].MayBeLocal,
	}
	runsHere := map[string]bool{}
	for _, engine := range engines.All {
		runsHere[engine.Name()] = c.hasHadOwners(engine)
	}
	for _, kind := range surveyed {
		err := searcher.Visit(ctx, kind, func(object *fields.Object) bool {
			ref := kind
			ref.Namespace, ref.Name = object.Get("metadata", "namespace").Text(), object.Get("metadata", "name").Text()
			mark := c.unknownMarkOn(gitops.Subject{Ref: ref, Old: object})
			if mark == nil {
				return true
			}
			isAlike := func(other v1alpha1.UnknownMark) bool {
				return other.Owner == mark.Owner && other.Object.HomeNamespace() == ref.HomeNamespace()
			}
			earlier := slices.IndexFunc(before, isAlike)
			mark.MayBeLocal = runsHere[mark.Owner.Engine] && (earlier < 0 || before[earlier].MayBeLocal)
			if others := found[mark.MayBeLocal]; (takesNew[mark.MayBeLocal] || earlier >= 0) && len(others) < mostMarks && !slices.ContainsFunc(others, isAlike) {
				found[mark.MayBeLocal] = append(others, *mark)
			}
			return true
		})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind.Resource, err)
		}
	}
	marks := slices.Concat(found[false], found[true])
	return marks[:min(len(marks), mostMarks)], nil
}

// unknownMarkOn is nil unless an engine has written an object, and the guard has seen no owner that its marks name.
func (c Cluster) unknownMarkOn(subject gitops.Subject) (unknown *v1alpha1.UnknownMark) {
	for _, engine := range engines.All {
		for _, claim := range engine.Claims(c.View, subject) {
			if claim.Fault != nil || claim.Doubtful {
				continue
			}
			mark := &v1alpha1.UnknownMark{Object: subject.Ref, Owner: claim.Owner}
			if claim.Hook || c.cachedOwner(claim, subject.Ref) != nil || c.IsExplained(*mark) || c.wasHere(claim, lastWriteOf(claim, subject)) {
				return nil
			}
			if !subject.Old.Terminating() && len(plain.JSON(mark)) <= largestMark {
				unknown = mark
			}
		}
	}
	return unknown
}

// IsExplained reports whether an owner that is known now accounts for a mark, as after a hub is linked.
func (c Cluster) IsExplained(mark v1alpha1.UnknownMark) bool {
	return c.namedBy(mark.Owner, mark.Object) != nil || c.isListed(mark.Owner, mark.Object)
}

// surveyedSign says why a Namespace or a CRD may hold what a hub created before the survey. It may be empty.
func (c Cluster) surveyedSign(ctx context.Context, container v1alpha1.ObjectRef, createdAt time.Time) string {
	marks, until := c.Roster().UnknownMarks, c.Now
	switch _, searches := c.Reader.(Searcher); {
	case c.IsSurveyed():
		until = c.Roster().SurveyedAt.Time
	case searches:
		var err error
		if marks, err = c.Survey(ctx); err != nil && !apierrors.IsForbidden(err) {
			return unfinishedSearch
		}
	}
	// Leftovers of a local engine's old apps are common, so they need another hint at a hub.
	// A CRD is seldom deleted, and takes objects from every namespace with it, so for that they need none.
	countsLocal := !container.IsNamespace() || len(c.unlinkedIdentities()) > 0
	marks = slice.Where(marks, func(mark v1alpha1.UnknownMark) bool { return (countsLocal || !mark.MayBeLocal) && !c.IsExplained(mark) })
	if len(marks) == 0 || createdAt.After(until) {
		return ""
	}
	return fmt.Sprintf("%s has the mark of %s, which may be on a hub with no link. That counts only for Namespaces and CRDs from before %s.",
		marks[0].Object, marks[0].Owner, timetext.Format(until.Add(time.Second)))
}
