package incident

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
)

// state is all that the records say about what the command line names.
type state struct {
	records *windows.Records
	// windows are open or unsettled, and accidents have ended and settled although nobody closed them.
	windows, accidents []*windows.Window
	losses             []windows.Loss
}

// readState first lets the guard catch up on what it has no evidence for.
func readState(ctx context.Context, t *targets.Target) (state, error) {
	current, err := readStateOnce(ctx, t)
	if err != nil {
		return current, err
	}
	involved := slices.Clone(current.windows)
	for _, loss := range current.losses {
		involved = append(involved, loss.Window)
	}
	if windows.ShowToGuard(ctx, t.Client, slices.Compact(involved), current.records.Now) {
		return readStateOnce(ctx, t)
	}
	return current, nil
}

func readStateOnce(ctx context.Context, t *targets.Target) (current state, err error) {
	if t.AllNamespaces {
		if current.records, err = t.Records(ctx, ""); err != nil {
			return current, err
		}
		current.windows = slices.Clone(current.records.Windows)
	} else {
		var choices []targets.Choice
		if current.records, choices, err = t.Choices(ctx); err != nil {
			return current, err
		}
		current.windows, _ = targets.Flatten(choices)
	}

	recent, err := current.records.ReadRecent(ctx, t.Client, t.Namespace)
	if err != nil {
		return current, err
	}
	isNamed, err := namesObject(t)
	current.losses = slices.DeleteFunc(recent.Losses, func(loss windows.Loss) bool { return !isNamed(loss.Window, loss.Object, loss.Owner) })
	current.accidents = slices.DeleteFunc(recent.Windows, func(record *windows.Window) bool {
		return !current.records.EndedByAccident(record) || record.Outstanding() > 0 || !isNamed(record, record.Spec.Target, record.Spec.Owner)
	})
	return current, err
}

// namesObject returns a test for the objects, each with its window and its owner, that the command line is about.
func namesObject(t *targets.Target) (func(*windows.Window, v1alpha1.ObjectRef, *v1alpha1.OwnerRef) bool, error) {
	var (
		named v1alpha1.ObjectRef
		err   error
	)
	if len(t.Args) > 0 {
		named, err = t.NamedObject()
	}
	app := t.NamedApp()
	return func(record *windows.Window, object v1alpha1.ObjectRef, owner *v1alpha1.OwnerRef) bool {
		switch {
		case t.WindowName != "" && t.WindowName != record.Name:
			return false
		case t.App != "":
			return app.Is(owner)
		case len(t.Args) > 0:
			return object.SameName(named) || t.Verb != "reapply" && record.Spec.Target.SameName(named)
		default:
			return t.AllNamespaces || object.HomeNamespace() == t.Namespace || record.Namespace == t.Namespace
		}
	}, err
}
