package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/timetext"
)

func addedByHand(ctx context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, o := range s.objects {
		if added := s.setByHand(ctx, o, func(field drift.Field) bool { return field.Class == v1alpha1.ClassAdded && !field.Unconfirmed }); len(added) > 0 {
			findings = append(findings, about(o.Ref, Fix{
				Advice:  fmt.Sprintf("Declare what must stay %s, as adopt in place of discard does. This takes out the rest:", inGit(o.management)),
				Command: kubectl(o.Ref.Namespace, "gitonly", "discard", o.Ref.TypeAndName()),
			}, "has fields that are not in Git, and that %s does not see: %s.", o.management.Owner.Engine, some(added)))
		}
	}
	return findings
}

// switchedByHand finds what got one warning when it was set, changes how an object behaves, and stays for ever.
func switchedByHand(ctx context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, o := range s.objects {
		if switches := s.setByHand(ctx, o, func(field drift.Field) bool { return field.Class == v1alpha1.ClassNote && field.Switch }); len(switches) > 0 {
			findings = append(findings, about(o.Ref, Fix{
				Advice: fmt.Sprintf("Declare what must stay %s. The example policy switches.rego denies new ones outside a window. This takes out the rest:",
					inGit(o.management)),
				Command: kubectl(o.Ref.Namespace, "gitonly", "discard", o.Ref.TypeAndName()),
			}, "has switches that were set by hand, and that %s will never undo: %s.", o.management.Owner.Engine, some(switches)))
		}
	}
	return findings
}

// setByHand names the wanted fields among those that drift finds. It leaves out what the engine will take away, and what a window has yet to settle.
func (s *Snapshot) setByHand(ctx context.Context, o object, wanted func(drift.Field) bool) (names []string) {
	if o.Old == nil {
		return nil
	}
	recorded := explain.ChangesOn(s.records, o.Ref)
	for _, field := range drift.FieldsOf(ctx, s.known, o.Subject, o.management) {
		isPassing := o.management.RemovesKubectlFields && strings.HasPrefix(field.Tool, "kubectl")
		if wanted(field) && !isPassing && !isOutstanding(recorded, field.Edit.Path) {
			names = append(names, fmt.Sprintf("%s (%s)", field.Path, field.Tool))
		}
	}
	return names
}

func isOutstanding(recorded []*v1alpha1.Change, path fields.Path) bool {
	return slices.ContainsFunc(recorded, func(change *v1alpha1.Change) bool {
		changed, err := fields.ParseSteps(change.Steps)
		return err == nil && !change.Outcome.Settled() && changed.Overlaps(path)
	})
}

func unsettledWindows(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, window := range s.records.Windows {
		var left []string
		for _, change := range windows.Outstanding(window) {
			if s.records.Holder(change, nil) == nil {
				left = append(left, strings.TrimSpace(change.Object.String()+" "+change.Path))
			}
		}
		record := v1alpha1.ObjectRef{Group: v1alpha1.Group, Version: v1alpha1.GroupVersion.Version, Kind: "BreakGlass", Namespace: window.Namespace, Name: window.Name}
		if relay := window.Relay(); relay != nil && breakglass.HasPauseToEnd(window) && s.now.Sub(window.EndsAt()) > resumeDelay {
			findings = append(findings, about(record, Fix{
				Advice: "On that hub, the link and the guard must run, and after a rollback the app's source must be Ready again. If that hub is gone, delete its Hub here.",
			}, "ended at %s, and the hub %s has not said that it has resumed %s.", timetext.Format(window.EndsAt()), relay.Hub, window.Spec.Owner))
		}
		if len(left) == 0 || window.OpenAt(s.records.Now) {
			continue
		}
		findings = append(findings, about(record, Fix{
			Advice:  "Bring the changes to Git with this, or undo them with revert in place of patch.",
			Command: kubectl(window.Namespace, "gitonly", "patch", "--window", window.Name),
		}, "by %s ended at %s, and left changes that are neither in Git nor undone: %s.", window.Opening().By, timetext.Format(window.EndsAt()), some(left)))
	}
	return findings
}
