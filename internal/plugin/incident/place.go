package incident

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/text/plain"
)

// place is where a window is kept.
type place struct {
	ref v1alpha1.ObjectRef
	// object is nil for a ConfigMap that is still to be created.
	object *unstructured.Unstructured
	// window is the one that is open there, or nil.
	window *windows.Window
	// options are those of the open window. On a ConfigMap, they also say what it stands for.
	options annotation.Options
	// plan is a rollback's, as its annotation has it.
	plan string
}

// readPlace reads an object that exists.
func (o *opener) readPlace(ctx context.Context, ref v1alpha1.ObjectRef, standsFor annotation.Options) (place, error) {
	object, err := byref.Get(ctx, o.Client, ref)
	if err != nil {
		return place{}, err
	}
	p := place{ref: ref, object: object, options: standsFor}
	known := o.known
	if home := ref.HomeNamespace(); known.Partial && home != o.Namespace {
		if there, err := windows.Read(ctx, o.Client, home, o.Now()); err == nil {
			known = there
		}
	}
	if window := known.OpenOn(object); isAnnotatedFor(object, window) {
		p.window = window
		p.options.AllowUI, p.options.Pause = window.Spec.UIAllowedBy != "", window.Spec.Pause != nil
	}
	return p, nil
}

func (o *opener) placeForNamespace(ctx context.Context) (place, error) {
	var candidates []v1alpha1.ObjectRef
	for _, window := range o.known.Open() {
		if window.Spec.Scope == v1alpha1.ScopeNamespace && window.Spec.Target.HomeNamespace() == o.Namespace {
			candidates = append(candidates, window.Spec.Target)
		}
	}
	candidates = append(candidates, v1alpha1.ObjectRef{Version: "v1", Kind: "Namespace", Name: o.Namespace})
	return o.firstPlace(ctx, candidates, annotation.Options{WholeNamespace: true}, "gitonly-namespace")
}

// placeForApp prefers, for a pause, the window that pauses the app already. flags are repeated in any advice.
func (o *opener) placeForApp(ctx context.Context, pauses bool, flags ...string) (place, error) {
	app := o.NamedApp()
	owners, restricted, err := windows.FindOwners(ctx, o.Client, app, o.Namespace)
	switch {
	case err != nil:
		return place{}, err
	case len(owners) > 1:
		var commands []string
		for _, owner := range owners {
			exact := annotation.App{Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
			commands = append(commands, o.Gitonly(o.Namespace, o.Verb, append([]string{"--app", exact.String(), "--for", o.For, "--reason", o.Reason}, flags...)...))
		}
		return place{}, targets.WhichApp(app, commands)
	}
	var paused, nearby []v1alpha1.ObjectRef
	for _, window := range o.known.Open() {
		switch {
		case window.Spec.Scope != v1alpha1.ScopeOwner || !app.Is(window.Spec.Owner):
		case pauses && window.Spec.Pause != nil:
			paused = append(paused, window.Spec.Target)
		case window.OnConfigMap() && window.Namespace == o.Namespace:
			nearby = append(nearby, window.Spec.Target)
		}
	}
	p, err := o.firstPlace(ctx, slices.Concat(paused, owners, nearby), annotation.Options{App: app}, plain.ObjectName("gitonly-app-"+app.String(), 200))
	if err != nil || len(owners) > 0 || restricted || p.window != nil {
		return p, err
	}
	// The app may be on a hub. Only the guard knows the mirrors, and may search the marks.
	if _, err = o.planWindow(ctx, p); err != nil && !protocol.HasCause(err, protocol.NoResponder) {
		err = fmt.Errorf("%w\nNo %s is called %s in this cluster. If it is on a hub, name the namespace that it deploys to with -n", err, engines.KindNames(), o.App)
	}
	return p, err
}

// firstPlace is the first candidate on which the user may open a window, or else the ConfigMap of a name.
func (o *opener) firstPlace(ctx context.Context, candidates []v1alpha1.ObjectRef, standsFor annotation.Options, name string) (place, error) {
	for _, ref := range candidates {
		options := annotation.Options{}
		if ref.Kind == "ConfigMap" {
			options = standsFor
		}
		p, err := o.readPlace(ctx, ref, options)
		if err == nil {
			var plan *protocol.WindowPlan
			if plan, err = o.dryRun(ctx, p); err == nil && !plan.FindsNoResponder() {
				return p, nil
			}
		}
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return place{}, o.Explain(err, ref)
		}
	}

	ref := v1alpha1.ObjectRef{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespace: o.Namespace, Name: name}
	if err := o.Need(ctx, session.Right{Verbs: []string{"create", "get", "patch"}, Object: v1alpha1.ObjectRef{Kind: ref.Kind, Resource: ref.Resource, Namespace: o.Namespace}}); err != nil {
		return place{}, o.WithResponderBinding(ctx, fmt.Errorf("this window would be kept on %s, but %w", ref, err), o.Namespace)
	}
	p, err := o.readPlace(ctx, ref, standsFor)
	switch {
	case apierrors.IsNotFound(err):
		return place{ref: ref, options: standsFor}, nil
	case err == nil && !isPluginsOwn(p.object):
		return p, fmt.Errorf("this window would be kept on %s, but that exists and is not gitonly's. Rename it, or name the objects as TYPE/NAME", ref)
	default:
		return p, err
	}
}
