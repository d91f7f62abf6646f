package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// resumeDelay is how long a guard is given to end the pause of a window that has ended.
const resumeDelay = time.Minute

var (
	pinnedKinds = []schema.GroupKind{
		{Group: "source.toolkit.fluxcd.io", Kind: "GitRepository"}, {Group: "source.toolkit.fluxcd.io", Kind: "OCIRepository"},
	}
	suspension = fields.Of("spec", "suspend")
	sourceRef  = fields.Of("spec", "ref")
	// pauseFields has the pins first, so that an owner whose commands are pasted in order wakes to Git's own revision.
	pauseFields = []fields.Path{
		fields.Of("spec", "ref", "commit"), fields.Of("spec", "ref", "digest"), fields.Of("spec", "chart", "spec", "version"), suspension,
	}
)

func (g *gatherer) listSources(ctx context.Context) {
	for _, kind := range pinnedKinds {
		g.eachOf(ctx, kind, func(source gitops.Subject) { g.sources = append(g.sources, owner{Object: source.Old, ref: source.Ref}) }, partSources)
	}
}

// orphanedPauses finds each suspension and pin that gitonly has set, and that nothing will take back.
func orphanedPauses(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, path := range pauseFields {
		for _, o := range slices.Concat(s.sources, s.owners) {
			live := o.At(path).Raw()
			if live == "" || live == "false" {
				continue
			}
			window, field := s.lastPauseOf(o.ref, path)
			byPause := slices.ContainsFunc(o.Managers(), func(m fields.Manager) bool { return fields.IsPauseManager(m.Name) && m.Names(path) })
			why := "no window is left to end that"
			if window != nil {
				pending := window.Status.ResumedAt == nil
				if live == field.Before || pending && !s.guardAbsent() && s.now.Sub(window.EndsAt()) < resumeDelay {
					continue
				}
				byPause = byPause || pending && live == field.Value
				why = fmt.Sprintf("no guard is ending that for window %s/%s", window.Namespace, window.Name)
			}
			switch {
			case !byPause:
			case slices.Equal(path, suspension):
				findings = append(findings, about(o.ref, o.putBack(path, "", "Resume it, after taking off any pin."),
					"was suspended by gitonly, and %s. No commit rolls out.", why))
			default:
				findings = append(findings, about(o.ref, o.unpin(path, field),
					"was pinned by gitonly to %s in %s, and %s. No newer revision rolls out.", live, path, why))
			}
		}
	}
	return findings
}

// lastPauseOf is the window that paused through a field and ends last, or nil.
func (s *Snapshot) lastPauseOf(object v1alpha1.ObjectRef, path fields.Path) (last *windows.Window, field *v1alpha1.PauseField) {
	for _, window := range s.records.Windows {
		if !window.Spec.Pause.Sets(object) || last != nil && last.EndsAt().After(window.EndsAt()) {
			continue
		}
		for _, candidate := range window.Spec.Pause.Fields {
			if candidate.Object.UID == object.UID && path.Is(candidate.Path...) {
				last, field = window, &candidate
			}
		}
	}
	return last, field
}

// unpin does not guess what the field was. Without it, a chart would take its latest version, and a source that
// names nothing else its default branch. recorded may be nil.
func (o owner) unpin(path fields.Path, recorded *v1alpha1.PauseField) Fix {
	switch applied := o.LastApplied(); {
	case recorded != nil:
		return o.putBack(path, recorded.Before, "Put back what the window's record says was there before.")
	case applied.Value != nil:
		return o.putBack(path, applied.At(path).Raw(), "Put back what kubectl apply last set.")
	case sourceRef.Contains(path) && len(o.At(sourceRef).Members()) > 1:
		return o.putBack(path, "", "No record says whether it had a pin of its own before. If it had none, this makes it follow the rest of spec.ref again.")
	default:
		return Fix{
			Advice:  fmt.Sprintf("No record says what %s was before. Set it as its manifest has it.", path),
			Command: kubectl(o.ref.Namespace, "edit", o.ref.TypeAndName()),
		}
	}
}

// putBack is the fix that gives a field a value, as JSON. An empty one removes the field.
func (o owner) putBack(path fields.Path, value, advice string) Fix {
	var patch any
	if value != "" {
		patch = json.RawMessage(value)
	}
	for _, step := range slices.Backward(path) {
		patch = map[string]any{step.Field: patch}
	}
	encoded, _ := json.Marshal(patch) // The value was read from JSON.
	return Fix{Advice: advice, Command: kubectl(o.ref.Namespace, "patch", o.ref.TypeAndName(), "--type=merge", "-p", string(encoded))}
}
