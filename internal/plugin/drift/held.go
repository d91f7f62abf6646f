package drift

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// holds reports whether a window holds a field. Where the window's record cannot be read, the object's trace must do,
// and that does not say which of its fields are the fix.
func (s *scan) holds(subject gitops.Subject, field Field) bool {
	recorded := explain.ChangesOn(s.records, subject.Ref)
	for _, change := range recorded {
		path, err := fields.ParseSteps(change.Steps)
		if err == nil && path.Overlaps(field.Edit.Path) && !change.Outcome.Settled() && s.records.Holder(change, nil) != nil {
			return true
		}
	}
	left := trace.Of(subject.Old)
	return s.records.Partial && len(recorded) == 0 && (left.HeldUntil > timetext.Format(s.records.Now) || left.Scaled && field.IsReplicas)
}

// openWindows has, for each namespace, the open windows that cover it.
func (s *scan) openWindows(ctx context.Context) map[string][]*windows.Window {
	open := map[string][]*windows.Window{}
	for _, window := range s.records.Open() {
		for _, namespace := range s.finder.Namespaces(ctx, window) {
			open[namespace] = append(open[namespace], window)
		}
	}
	return open
}

// isPartOfFix is true of an object that was created during an open window. That window's own verbs settle it.
func (s *scan) isPartOfFix(object handmade.Object) bool {
	return slices.ContainsFunc(s.open[object.Ref.Namespace], object.CreatedDuring)
}
