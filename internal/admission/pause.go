package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/trace"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// withPause adds to a grant the pause that it asks for, or says why there can be none.
func (e *evaluation) withPause(ctx context.Context, w write, windows breakglass.View, s scope, options annotation.Options) (scope, error) {
	if s.record.Spec.Scope != v1alpha1.ScopeOwner {
		return s, errors.New("only an app can be paused")
	}
	app := *s.record.Spec.Owner
	rollsBack := options.Rollback && !repeatsRollback(w, s.record, options)
	unreachable := e.Cluster.WhyUnreachable(app)
	asksHubAgain := s.record.RelayPhase().IsOver() && unreachable == nil
	if s.pause = s.record.Spec.Pause.DeepCopy(); s.pause != nil && !rollsBack && !asksHubAgain {
		return s, nil
	}
	pauser, err := e.pauserOf(app)
	if err != nil {
		return s, err
	}
	// An owner that carries the window is in this cluster, also if it is too new for the cache.
	if s.record.OnConfigMap() && unreachable != nil {
		return s, unreachable
	}
	if owner := e.Cluster.Owners.Get(app); s.record.OnConfigMap() && ownership.IsMirrored(owner) {
		options.Rollback = rollsBack
		return e.withRelayedPause(ctx, w, windows, s, owner, options)
	}
	if why := e.Cluster.WhyNotHeld(&app); why != "" {
		return s, fmt.Errorf("%s would go on syncing, because %s", app, why)
	}
	ref, owner, err := e.Cluster.ReadByKey(ctx, engines.KeyOf(app))
	if err != nil {
		return s, err
	}
	switch plan := pauser.PlanPause(owner); {
	case plan.Syncing != "" && (!rollsBack || !plan.QueuesRollback):
		return s, fmt.Errorf("%s %w: %s", app, errStillSyncing, plan.Syncing)
	case s.pause != nil:
	case plan.Suspend == nil:
		s.pause = &v1alpha1.Pause{Object: ref}
	case owner.At(plan.Suspend).IsTrue():
		return s, fmt.Errorf("%s is suspended already, and not by this window", app)
	default:
		s.pause = &v1alpha1.Pause{Object: ref, Fields: []v1alpha1.PauseField{pauseField(ref, owner, plan.Suspend, "true")}}
	}
	intent := gitops.Intent{Owner: owner, Now: e.Now}
	if !rollsBack {
		s.outlook = pauser.Foresee(e.Cluster.View, intent)
		return s, nil
	}
	past := windows.PastOf(app)
	if relayed := e.relayedBy(w); relayed != nil {
		past.Merges = append(past.Merges, relayed.Merges...)
	}
	rollback, err := pauser.PlanRollback(e.Cluster.View, owner, options.RollbackTo, past)
	if err == nil {
		s.outlook, err = e.foreseeRollback(ctx, pauser, intent, rollback)
	}
	if err == nil {
		s, err = e.withRollback(ctx, w, windows, s, rollback, options)
	}
	if err != nil {
		return s, fmt.Errorf("%s is not rolled back, because %w", app, err)
	}
	return s, nil
}

func (e *evaluation) pauserOf(app v1alpha1.OwnerRef) (gitops.Pauser, error) {
	if pauser := engines.PauserOf(&app); pauser != nil {
		return pauser, e.Cluster.WhyAmbiguous(app)
	}
	return nil, errors.New(engines.KindOf(app).WhyNoPause)
}

// foreseeRollback fails if the engine would not carry the rollback out.
func (e *evaluation) foreseeRollback(ctx context.Context, pauser gitops.Pauser, intent gitops.Intent, plan gitops.RollbackPlan) (outlook gitops.Outlook, err error) {
	if intent.RollsBack = true; plan.Pin != nil {
		if _, intent.Pinned, err = e.Cluster.ReadByKey(ctx, plan.Pinned); err != nil {
			return outlook, err
		}
	}
	outlook = pauser.Foresee(e.Cluster.View, intent)
	return outlook, outlook.Obstacle
}

func pauseField(ref v1alpha1.ObjectRef, object *fields.Object, path fields.Path, value string) v1alpha1.PauseField {
	field := v1alpha1.PauseField{Object: ref, Value: value, Before: object.At(path).Raw()}
	for _, step := range path {
		field.Path = append(field.Path, step.Field)
	}
	return field
}

// pauseThatSets is the open window whose pause has every field that a write changes, or nil. Such a write
// is part of that pause, so the right to use windows is needed where the window is, and not where the owner is.
func (w write) pauseThatSets(windows breakglass.View) *v1alpha1.BreakGlass {
	for _, record := range windows.Records {
		if !record.OpenAt(windows.Now) || !record.Spec.Pause.Sets(w.Ref) || w.isDeletion() || record.Spec.Target.UID == w.Ref.UID {
			continue
		}
		rest := slice.Without(w.changes, func(change fields.Change) bool {
			return slices.ContainsFunc(record.Spec.Pause.Fields, func(field v1alpha1.PauseField) bool { return setsOnly(change, field, w) })
		})
		if classify.OnlyBookkeeping(rest) {
			return record
		}
	}
	return nil
}

// setsOnly reports whether a change gives a pause's field its value, or takes it back, and does nothing else.
func setsOnly(change fields.Change, field v1alpha1.PauseField, w write) bool {
	path := fields.Of(field.Path...)
	value := w.New.At(path).Raw()
	addsOnlyParent := change.Old == nil && len(change.Path) == len(path)-1 && len(change.New.Members()) == 1
	return field.Object.UID == w.Ref.UID && change.Path.Contains(path) && (len(change.Path) == len(path) || addsOnlyParent) &&
		(value == field.Value || value == field.Before || cmp.Or(field.Before, "false") == value)
}

// startsAutomatedSync is true of the write that a pause drops.
func (w write) startsAutomatedSync() bool { return w.starterOfAutomatedSync() != nil }

// starterOfAutomatedSync is the engine, if a write starts an automated sync of one of its owners.
func (w write) starterOfAutomatedSync() gitops.SyncDropper {
	_, self := engines.AsOwner(w.Ref)
	if dropper, drops := engines.PauserOf(&self).(gitops.SyncDropper); drops && dropper.StartsAutomatedSync(w.Write) {
		return dropper
	}
	return nil
}

// syncDropper is the engine, if a write starts an automated sync of an owner that a window pauses.
func (w write) syncDropper(windows breakglass.View) gitops.SyncDropper {
	if kind, self := engines.AsOwner(w.Ref); kind == nil || !windows.Pausing(&self) {
		return nil
	}
	return w.starterOfAutomatedSync()
}

// amendAutomatedSync drops an automated sync during a pause. The pause's trace stays until the guard has
// resumed the owner, and a sync that starts before that must not skip what the pause has held back.
func (w write) amendAutomatedSync(windows breakglass.View, next map[string]any) {
	if dropper := w.syncDropper(windows); dropper != nil {
		dropper.DropAutomatedSync(w.Write, next)
	} else if dropper := w.starterOfAutomatedSync(); dropper != nil && trace.Of(w.Old).PausedUntil != "" {
		dropper.CompleteSync(w.Write, next)
	}
}

// refusalOfPromotion is for an automated sync that a controller other than the engine starts. A promoter would take
// a dropped request for one that has run, so it is told. This holds in every mode, since a responder asked for the pause.
func (e *evaluation) refusalOfPromotion(ctx context.Context, w write) string {
	if w.actor.Kind == actor.Engine || w.actor.Emergency || !w.startsAutomatedSync() {
		return ""
	}
	_, app := engines.AsOwner(w.Ref)
	record := e.refreshed(ctx, e.cachedWindows(w)).PauseOf(&app)
	if record == nil {
		return ""
	}
	return plain.Line(fmt.Sprintf("%s is paused until %s by the break-glass window %s/%s, so no automated sync starts. Start it again after that.",
		app, timetext.Format(record.EndsAt()), record.Namespace, record.Name))
}
