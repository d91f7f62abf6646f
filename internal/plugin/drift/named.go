package drift

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/slice"
)

// Named returns the findings on the objects that a command line names. It fails if one of them has none, so that no verb
// acts on what drift would not list.
func Named(ctx context.Context, t *targets.Target) ([]Finding, error) {
	refs, err := t.SelectedObjects(ctx)
	if err != nil {
		return nil, err
	}
	options := Options{Scope: handmade.Scope{Namespaces: []string{t.Namespace}}, ListExcused: true, keepsLive: true}
	for _, ref := range refs {
		if _, err := byref.Get(ctx, t.Client, ref); err != nil {
			return nil, t.Explain(err, ref)
		}
		// Only the whole cluster shows what a CRD or a Namespace holds, or all that a release has.
		isRelease := strings.HasPrefix(ref.Name, revisionPrefix)
		if ref.Namespace == "" || isRelease && t.May(ctx, session.Right{Verbs: []string{"list"}, Object: v1alpha1.ObjectRef{Group: ref.Group, Kind: ref.Kind}}) {
			options.Scope = handmade.Everywhere
		}
		options.Scope.ClusterScoped = options.Scope.ClusterScoped || isRelease
	}
	list, err := Find(ctx, t.Session, options)
	if err != nil {
		return nil, err
	}
	var (
		findings []Finding
		faults   []error
	)
	for _, ref := range refs {
		named := slice.Where(list.Items, func(finding Finding) bool { return finding.Object.SameName(ref) })
		if findings = append(findings, named...); len(named) == 0 {
			faults = append(faults, fmt.Errorf("%s %s", ref, list.whyNoFinding(t, ref)))
		}
	}
	return findings, errors.Join(faults...)
}

// whyNoFinding goes on from an object's name.
func (l *List) whyNoFinding(t *targets.Target, ref v1alpha1.ObjectRef) string {
	isNamed := func(excused Excused) bool { return excused.Object.SameName(ref) }
	if i := slices.IndexFunc(l.Unmanaged, isNamed); i >= 0 {
		return fmt.Sprintf("is meant to be made by hand: %s. If that is no longer so, run this first:\n  %s",
			l.Unmanaged[i].Reason, t.Kubectl(ref.Namespace, "annotate", ref.TypeAndName(), v1alpha1.AnnotationUnmanaged+"-"))
	}
	if i := slices.IndexFunc(l.Bootstrap, isNamed); i >= 0 {
		return "is no finding, because " + l.Bootstrap[i].Reason
	}
	for _, finding := range l.Items {
		if release := finding.Release; release != nil && slices.ContainsFunc(slices.Concat(release.Objects, release.Revisions), ref.SameName) {
			return fmt.Sprintf("is part of Helm release %s, which is one finding: %s", release, finding.Object.TypeAndName())
		}
	}
	why := "has no drift."
	if l.Counts.Held > 0 {
		why = "has no drift. A fix under an open window is for patch and revert."
	}
	return fmt.Sprintf("%s To list what has:\n  %s", why, t.Gitonly(ref.Namespace, "drift", session.Switch("-A", ref.Namespace == "")...))
}
