package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/slice"
)

// scope is what a grant asks for, besides time.
type scope struct {
	// record is the window that is extended, or a new one.
	record  *v1alpha1.BreakGlass
	allowUI bool
	pause   *v1alpha1.Pause
	// caveat says what a rollback will not do.
	caveat  string
	outlook gitops.Outlook
	// deployed is the revision that a rollback starts from, and recipe tells the plugin how to render it and the earlier one.
	deployed string
	recipe   *gitops.Recipe
}

// standsForMore reports whether an unmanaged ConfigMap has, or is given, a window that covers more than itself.
func (w write) standsForMore() bool {
	widens := func(annotations annotation.Values) bool {
		options, err := annotation.ParseOptions(annotations.Options)
		return annotations.Until != "" && (err != nil || options.Widens())
	}
	return w.management == nil && w.Ref.Group == "" && w.Ref.Kind == "ConfigMap" && !w.isDeletion() &&
		(widens(annotation.Of(w.Old)) || widens(annotation.Of(w.New)))
}

// readScope returns the problem with a grant, if it has one.
func (e *evaluation) readScope(ctx context.Context, w write, windows breakglass.View, asked annotation.Values) (s scope, problem error) {
	options, err := annotation.ParseOptions(asked.Options)
	if err != nil {
		return s, fmt.Errorf("%s: %w", v1alpha1.AnnotationBreakGlassOptions, err)
	}
	s = scope{allowUI: options.AllowUI}
	if s.record, problem = e.newRecord(ctx, w, windows, options); problem != nil {
		return s, problem
	}
	if open := windows.Targeting(); open != nil {
		if w.standsForMore() && (open.Spec.Scope != s.record.Spec.Scope || options.App.Name != "" && !options.App.Is(open.Spec.Owner)) {
			return s, errors.New("this ConfigMap has an open window on something else; use another")
		}
		s.record = open
	}
	pauses := options.Pause || s.record.Spec.Pause != nil
	// Whoever may annotate the owner could stop its syncs anyway, and a window on a ConfigMap lets a UI into its own namespace only.
	if onConfigMap := s.record.OnConfigMap(); s.record.Spec.Scope == v1alpha1.ScopeOwner && (onConfigMap && pauses || !onConfigMap && s.allowUI) {
		problem = e.mayUseEverywhere(ctx, w, *s.record.Spec.Owner)
	}
	if !pauses || problem != nil {
		return s, problem
	}
	return e.withPause(ctx, w, windows, s, options)
}

func (e *evaluation) newRecord(ctx context.Context, w write, windows breakglass.View, options annotation.Options) (*v1alpha1.BreakGlass, error) {
	covers, owner := v1alpha1.ScopeObject, w.owner()
	kind, self := engines.AsOwner(w.Ref)
	switch {
	case options.Widens() && !w.standsForMore():
		return nil, errors.New("the options app and whole-namespace belong on a ConfigMap that no engine manages")
	case kind != nil:
		covers, owner = v1alpha1.ScopeOwner, &self
	case w.Ref.IsNamespace() || options.WholeNamespace:
		covers = v1alpha1.ScopeNamespace
	case options.App.Name != "" && e.relayedBy(w) != nil:
		return relayedRecord(w, options.App, e.relayedBy(w))
	case options.App.Name != "" && windows.Targeting() != nil && options.App.Is(windows.Targeting().Spec.Owner):
		covers, owner = v1alpha1.ScopeOwner, windows.Targeting().Spec.Owner
	case options.App.Name != "":
		app, err := e.findApp(ctx, options.App, w.Ref.Namespace)
		if err != nil {
			return nil, err
		}
		covers, owner = v1alpha1.ScopeOwner, &app
	}
	return breakglass.New(covers, w.Ref, owner, w.resourceVersion()), nil
}

// findApp looks only among the owners that deploy to a namespace, so it tells a responder nothing of any other.
func (e *evaluation) findApp(ctx context.Context, app annotation.App, namespace string) (v1alpha1.OwnerRef, error) {
	var (
		deploying, found []v1alpha1.OwnerRef
		names, exact     []string
	)
	isNamed := func(owner v1alpha1.OwnerRef) bool { return app.Is(&owner) }
	for _, owner := range e.Cluster.Owners.DeployingTo(namespace) {
		deploying = append(deploying, owner.Ref)
	}
	if !slices.ContainsFunc(deploying, isNamed) {
		ctx, cancel := context.WithTimeout(ctx, windowsTimeout)
		defer cancel()
		deploying = append(deploying, e.Cluster.MarkedIn(ctx, namespace, isNamed)...)
	}
	for _, owner := range deploying {
		if names = append(names, owner.Name); isNamed(owner) && !slices.Contains(found, owner) {
			found, exact = append(found, owner), append(exact, annotation.AppOf(owner).String())
		}
	}
	names, exact = slice.SortedSet(names), slice.SortedSet(exact)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return v1alpha1.OwnerRef{}, fmt.Errorf("several apps in namespace %s are called %s; name one of %s", namespace, app.Name, strings.Join(exact, ", "))
	case len(names) == 0:
		return v1alpha1.OwnerRef{}, fmt.Errorf("no app called %q deploys to namespace %s, and neither does any other in this cluster", app, namespace)
	default:
		return v1alpha1.OwnerRef{}, fmt.Errorf("no app called %q deploys to namespace %s; these do: %s", app, namespace, strings.Join(names[:min(len(names), 10)], ", "))
	}
}
