package cli

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
)

// state is all that the records say about what the command line names.
type state struct {
	records *windows.Records
	// windows are open or unsettled, and accidents have ended and settled although nobody closed them.
	windows, accidents []*windows.Window
	losses             []windows.Loss
}

// lossResult is a fix that ended without reaching Git. Window is its record, as NAMESPACE/NAME.
type lossResult struct {
	changeResult `json:",inline"`

	Window string `json:"window"`
}

// readState first lets the guard catch up on what it has no evidence for.
func (r *responder) readState(ctx context.Context) (state, error) {
	current, err := r.readStateOnce(ctx)
	if err != nil {
		return current, err
	}
	involved := slices.Clone(current.windows)
	for _, loss := range current.losses {
		involved = append(involved, loss.Window)
	}
	if windows.ShowToGuard(ctx, r.cluster, slices.Compact(involved), current.records.Now) {
		return r.readStateOnce(ctx)
	}
	return current, nil
}

func (r *responder) readStateOnce(ctx context.Context) (current state, err error) {
	if r.target.allNamespaces {
		if current.records, err = r.records(ctx, ""); err != nil {
			return current, err
		}
		current.windows = slices.Clone(current.records.Windows)
	} else {
		var choices []choice
		if current.records, choices, err = r.choices(ctx); err != nil {
			return current, err
		}
		for _, c := range choices {
			current.windows = append(current.windows, c.window)
		}
	}

	recent, err := current.records.ReadRecent(ctx, r.cluster, r.ns)
	if err != nil {
		return current, err
	}
	isNamed, err := r.namesObject()
	current.losses = slices.DeleteFunc(recent.Losses, func(loss windows.Loss) bool { return !isNamed(loss.Window, loss.Object, loss.Owner) })
	current.accidents = slices.DeleteFunc(recent.Windows, func(record *windows.Window) bool {
		return !current.records.EndedByAccident(record) || record.Outstanding() > 0 || !isNamed(record, record.Spec.Target, record.Spec.Owner)
	})
	return current, err
}

// namesObject returns a test for the objects, each with its window and its owner, that the command line is about.
func (r *responder) namesObject() (func(*windows.Window, v1alpha1.ObjectRef, *v1alpha1.OwnerRef) bool, error) {
	var (
		named v1alpha1.ObjectRef
		err   error
	)
	if len(r.target.args) > 0 {
		named, err = r.namedObject()
	}
	app, _ := annotation.ParseApp(r.target.app)
	return func(record *windows.Window, object v1alpha1.ObjectRef, owner *v1alpha1.OwnerRef) bool {
		switch {
		case r.target.window != "" && r.target.window != record.Name:
			return false
		case r.target.app != "":
			return app.Is(owner)
		case len(r.target.args) > 0:
			return windows.SameName(object, named) || r.verb != "reapply" && windows.SameName(record.Spec.Target, named)
		default:
			return r.target.allNamespaces || object.HomeNamespace() == r.ns || record.Namespace == r.ns
		}
	}, err
}

func (r *responder) describeLosses(current state) {
	for _, record := range current.accidents {
		r.say("Window %s on %s: %s", record.Name, subjectOf(record), standing(record, current.records.Now))
	}
	if len(current.losses) == 0 {
		return
	}
	r.say("These fixes ended in the last day without reaching Git:")
	for remaining := slices.Clone(current.losses); len(remaining) > 0; {
		object := remaining[0].Object
		elsewhere := func(loss windows.Loss) bool { return !windows.SameName(loss.Object, object) }
		r.describeLossesOf(object, slice.Without(remaining, elsewhere), current.records)
		remaining = slices.DeleteFunc(remaining, func(loss windows.Loss) bool { return !elsewhere(loss) })
	}
}

func (r *responder) describeLossesOf(object v1alpha1.ObjectRef, losses []windows.Loss, records *windows.Records) {
	r.say("  %s", object)
	for _, loss := range losses {
		change := newChangeResult(records, loss.Change)
		r.say("    %-10s  %s  (%s)", outcomeWords[change.Outcome], change.summary, change.details())
		r.say("                At %s, %s.", clockTime(loss.SettledAt.Time, records.Now), breakglass.Why(loss.Change))
	}
	reason := latestGrant(losses[len(losses)-1].Window).Reason
	switch {
	case slices.ContainsFunc(losses, func(loss windows.Loss) bool { return loss.Unrestorable() == nil }):
		r.say("    To put it back:  %s", r.gitonly(object.Namespace, "reapply", windows.TypeAndName(object), "--reason", reason))
	case !losses[len(losses)-1].IsDeletion():
		r.say("    The value is kept out of the record. To set it again, first run:  %s",
			r.gitonly(object.Namespace, "break-glass", windows.TypeAndName(object), "--reason", reason))
	}
}
