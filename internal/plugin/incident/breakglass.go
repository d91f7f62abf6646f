package incident

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
)

// Openings is the result of break-glass and extend, with an item for each place that a window was asked for.
type Openings []Opened

// Windows are those that are known to be open.
func (o Openings) Windows() (open []results.Window) {
	for _, opened := range o {
		if opened.Window != nil {
			open = append(open, results.NewWindow(opened.Records, opened.Window))
		}
	}
	return open
}

// BreakGlass opens a window on all that a target names. With an error, it returns those that it has opened so far.
func BreakGlass(ctx context.Context, t *targets.Target, request Request, allowUI bool) (all Openings, err error) {
	if t.Count() == 0 {
		return nil, fmt.Errorf("say what to open the window on (%s), as in:\n  %s", targets.Usage, t.Gitonly(t.Namespace, t.Verb, "deployment/NAME", "--reason", "WHY"))
	}
	o, err := newOpener(ctx, t, request)
	if err != nil {
		return nil, err
	}
	places, err := o.places(ctx, allowUI)
	if err != nil {
		return nil, err
	}
	isEnough := func(window *windows.Window) bool {
		_, isUnchanged := o.end(window)
		return isUnchanged && (!allowUI || window.Spec.UIAllowedBy != "")
	}
	for i := range places {
		p := &places[i]
		p.options.AllowUI = p.options.AllowUI || allowUI
		// One plain request is a single write, which the guard refuses whole.
		if (len(places) > 1 || p.options != annotation.Options{}) && !isEnough(p.window) {
			if _, err := o.planWindow(ctx, *p); err != nil {
				return nil, err
			}
		}
	}
	for _, p := range places {
		opened := Opened{Object: p.ref, Window: p.window, Records: o.known, WasOpen: true}
		if !isEnough(p.window) {
			if opened, err = o.open(ctx, p); err != nil {
				return all, err
			}
		}
		all = append(all, opened)
	}
	return all, nil
}

func (o *opener) places(ctx context.Context, allowUI bool) ([]place, error) {
	switch {
	case o.App != "":
		p, err := o.placeForApp(ctx, false, session.Switch("--allow-ui", allowUI)...)
		return []place{p}, err
	case o.WholeNamespace:
		p, err := o.placeForNamespace(ctx)
		return []place{p}, err
	}
	refs, err := o.SelectedObjects(ctx)
	if err != nil {
		return nil, err
	}
	var rights []session.Right
	for _, ref := range refs {
		if why := filter.NeverSent(ref); why != "" {
			return nil, fmt.Errorf("no window was opened, because a change to %s cannot be held: %s.\n"+
				"Nothing denies the change, but the engine may undo it. To keep it, change it in Git, or pause the app that manages it", ref, why)
		}
		rights = append(rights, session.ToEdit(ref))
	}
	if err := o.Need(ctx, rights...); err != nil {
		return nil, err
	}
	return o.readPlaces(ctx, refs)
}

func (o *opener) readPlaces(ctx context.Context, refs []v1alpha1.ObjectRef) ([]place, error) {
	var places []place
	for _, ref := range refs {
		p, err := o.readPlace(ctx, ref, annotation.Options{})
		switch {
		case apierrors.IsNotFound(err) && o.Selector != "": // It has just been deleted.
		case err != nil:
			return nil, o.Explain(err, ref)
		case p.window != nil && p.window.OnConfigMap():
			return nil, fmt.Errorf("%s only carries the window on %s. To extend that:\n  %s", ref, windows.SubjectOf(p.window), o.About(p.window, "extend"))
		default:
			places = append(places, p)
		}
	}
	return places, nil
}
