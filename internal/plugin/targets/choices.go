package targets

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// Records reads the windows that the user can see from a namespace, or from all if that is empty.
func (t *Target) Records(ctx context.Context, namespace string) (*windows.Records, error) {
	records, err := windows.Read(ctx, t.Client, namespace, t.Now())
	switch {
	case err == nil:
		t.WarnOfMissingParts(records.Windows...)
		return records, nil
	case !apierrors.IsForbidden(err):
		return nil, err
	case namespace == "":
		return nil, errors.New("you may not see the windows of the whole cluster. Name your namespace with -n")
	default:
		return nil, fmt.Errorf("you are not a responder in namespace %s. %s", namespace, t.HowToBecomeResponder(ctx, namespace))
	}
}

// WarnOfMissingParts warns of each record that is not whole.
func (t *Target) WarnOfMissingParts(records ...*windows.Window) {
	for _, window := range records {
		if missing := parts.Missing(window); missing != "" {
			t.Warn("Warning: %s.", missing)
		}
	}
}

// Choice is a window, and those of its outstanding changes that the command line is about.
type Choice struct {
	Window  *windows.Window
	Changes []*v1alpha1.Change
	// IsTarget is set when the command line names the window itself, and not just something changed under it.
	IsTarget bool
}

// Choices lists the open and unsettled windows that fit the command line.
func (t *Target) Choices(ctx context.Context) (*windows.Records, []Choice, error) {
	if len(t.Args) > 0 {
		object, err := t.NamedObject()
		if err != nil {
			return nil, nil, err
		}
		if object.IsNamespace() {
			t.Namespace = object.Name
		}
	}
	records, err := t.Records(ctx, t.Namespace)
	if err != nil {
		return nil, nil, err
	}
	choices, err := t.ChoicesAmong(ctx, records)
	return records, choices, err
}

// ChoicesAmong is Choices for other records.
func (t *Target) ChoicesAmong(ctx context.Context, records *windows.Records) ([]Choice, error) {
	var isTarget func(*windows.Window) bool
	var isNamed func(*v1alpha1.Change) bool
	switch app := t.NamedApp(); {
	case t.App != "":
		isTarget = func(w *windows.Window) bool { return w.Spec.Scope == v1alpha1.ScopeOwner && app.Is(w.Spec.Owner) }
		isNamed = func(change *v1alpha1.Change) bool { return app.Is(change.Owner) }
	case t.Count() > 0:
		object, err := t.NamedObject()
		if err != nil {
			return nil, err
		}
		isTarget = func(w *windows.Window) bool {
			return w.Spec.Target.SameName(object) || object.IsNamespace() && w.Spec.Scope == v1alpha1.ScopeNamespace && w.Spec.Target.HomeNamespace() == object.Name
		}
		isNamed = func(change *v1alpha1.Change) bool {
			return change.Object.SameName(object) && !t.WholeNamespace
		}
	}
	candidates := records.Windows
	if isTarget == nil {
		candidates, isTarget = records.In(ctx, t.Client, t.Namespace), func(*windows.Window) bool { return true }
	}

	var choices []Choice
	for _, window := range candidates {
		c := Choice{window, windows.Outstanding(window), isTarget(window)}
		if !c.IsTarget {
			c.Changes = slices.DeleteFunc(c.Changes, func(change *v1alpha1.Change) bool { return !isNamed(change) })
		}
		if (c.IsTarget || len(c.Changes) > 0) && (t.WindowName == "" || t.WindowName == window.Name) {
			choices = append(choices, c)
		}
	}
	return choices, nil
}

// NamedWindows leaves out the windows of which the command line names only some changes.
func NamedWindows(choices []Choice) []*windows.Window {
	var named []*windows.Window
	for _, c := range choices {
		if c.IsTarget {
			named = append(named, c.Window)
		}
	}
	return named
}

// OpenWindows picks the one open window that the command line means, or all with --all. The flags are repeated in any advice.
func (t *Target) OpenWindows(ctx context.Context, flags ...string) (*windows.Records, []*windows.Window, error) {
	records, choices, err := t.Choices(ctx)
	if err != nil {
		return nil, nil, err
	}
	open := slice.Where(choices, func(c Choice) bool { return c.Window.OpenAt(records.Now) })
	named := slice.Where(open, func(c Choice) bool { return c.IsTarget })
	switch {
	case len(named) == 1 || len(named) > 1 && t.All:
		return records, NamedWindows(named), nil
	case len(named) > 1:
		return nil, nil, t.WhichOne("several windows are open, and you did not say --all", records, named, flags)
	case len(open) > 0:
		return nil, nil, t.WhichOne(fmt.Sprintf("no window is open %s itself, but it was changed under another", t.Where()), records, open, flags)
	}
	message := "no window is open " + t.Where() + "."
	if len(choices) > 0 {
		last := choices[len(choices)-1].Window
		message += fmt.Sprintf(" The one on %s ended at %s. To open it again:\n  %s", windows.SubjectOf(last), timetext.Clock(last.EndsAt(), records.Now),
			t.About(last, "break-glass", "--reason", windows.LatestGrant(last).Reason))
	} else {
		message += " " + t.Elsewhere(records)
	}
	return nil, nil, errors.New(message)
}

// WithChanges leaves out the choices that have none.
func WithChanges(choices []Choice) []Choice {
	return slice.Where(choices, func(c Choice) bool { return len(c.Changes) > 0 })
}

// Flatten lists the windows of some choices, and their changes.
func Flatten(choices []Choice) (chosen []*windows.Window, changes []*v1alpha1.Change) {
	for _, c := range choices {
		chosen, changes = append(chosen, c.Window), append(changes, c.Changes...)
	}
	return chosen, changes
}
