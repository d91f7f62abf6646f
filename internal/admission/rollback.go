package admission

// A rollback is part of a pause. Here it is only planned and recorded. A controller then puts it under its limit and,
// under Argo CD, starts the sync. Under Flux, the responder pins the source with their own rights, and the window holds the pin.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/classify"
	"gitonly.dev/gitonly/internal/engine"
	"gitonly.dev/gitonly/internal/fields"
	"gitonly.dev/gitonly/internal/rollback"
	"gitonly.dev/gitonly/internal/window"
)

// repeatsRollback is true of a write that leaves the option as it was, such as an extension. A dry run always plans afresh.
func repeatsRollback(w write, record *v1alpha1.BreakGlass, options breakglass.Options) bool {
	old, _ := breakglass.ParseOptions(breakglass.AnnotationsOf(w.Old).Options) // What cannot be read asked for nothing.
	return record.Rollback() != nil && old.SameRollback(options) && !w.request.DryRun
}

func (l *lookups) withRollback(ctx context.Context, w write, windows window.View, s scope, plan engine.RollbackPlan, options breakglass.Options) (scope, error) {
	earlier := s.pause.Rollback
	if plan.IsDeployed && earlier == nil {
		return s, errors.New("it is at that revision already")
	}
	s.deployed = plan.Sources[0].From
	// Git has to undo all that the window has rolled back, not just the latest step.
	for i := range plan.Sources {
		if earlier != nil && i < len(earlier.Sources) && earlier.Sources[i].URL == plan.Sources[i].URL {
			plan.Sources[i].From = earlier.Sources[i].From
		}
	}
	plan.By, plan.At = w.actor.Name, metav1.NewMicroTime(l.Now)
	plan.DeleteData, plan.RehearseOnly = options.DeleteData, options.Rehearse
	if err := l.checkShownPlan(ctx, w, *s.record.Spec.Owner, &plan.Rollback); err != nil {
		return s, err
	}
	s.pause.Rollback, s.caveat, s.recipe = &plan.Rollback, plan.Caveat, plan.Recipe
	switch {
	case plan.Pin == nil:
		return s, nil
	case options.Rehearse:
		return s, fmt.Errorf("%s cannot rehearse a rollback", s.record.Spec.Owner.Engine)
	}
	ref, pinned, err := l.Cluster.ReadByKey(ctx, plan.Pinned)
	if err != nil {
		return s, err
	}
	if pinned.Get("spec", "suspend").IsTrue() && ref.UID != s.pause.Object.UID {
		return s, fmt.Errorf("its source %s is suspended", ref)
	}
	if err := l.mayPin(ctx, w, engine.Subject{Ref: ref, Old: pinned}, plan.SharedWith); err != nil {
		return s, err
	}

	pin := pauseField(ref, pinned, plan.Pin, strconv.Quote(plan.ID))
	isSame := func(other v1alpha1.PauseField) bool {
		return other.Object.UID == ref.UID && slices.Equal(other.Path, pin.Path)
	}
	for _, other := range windows.Records {
		// This window would take the other's pin for the source's own value, and put it back for good.
		if pause := other.Spec.Pause; pause != nil && other.Status.ResumedAt == nil && !window.Same(other, s.record) && slices.ContainsFunc(pause.Fields, isSame) {
			return s, fmt.Errorf("%s is pinned already, for the rollback of %s", ref, other.Spec.Owner)
		}
	}
	if at := slices.IndexFunc(s.pause.Fields, isSame); at < 0 {
		s.pause.Fields = append(s.pause.Fields, pin)
	} else {
		s.pause.Fields[at].Value = pin.Value
	}
	return s, nil
}

// checkShownPlan adds to a rollback the plan that its request brings, and the places where it may write. A plan can only
// ask for more places. What keeps the engine out of all others is the rehearsal, or the limit.
func (l *lookups) checkShownPlan(ctx context.Context, w write, app v1alpha1.OwnerRef, asked *v1alpha1.Rollback) (err error) {
	if sent := breakglass.AnnotationsOf(w.New).Plan; sent != breakglass.AnnotationsOf(w.Old).Plan {
		if asked.Plan, err = rollback.Parse(sent); err != nil {
			return fmt.Errorf("%s cannot be read: %w", v1alpha1.AnnotationBreakGlassPlan, err)
		}
	}
	if asked.Everywhere, err = l.hasVerb(ctx, w, v1alpha1.VerbUse, ""); err != nil || asked.Plan == nil {
		return err
	}
	var reach []string
	for _, ref := range append([]v1alpha1.OwnerRef{app}, asked.SharedWith...) {
		if owner := l.Cluster.Owner(ref); owner != nil {
			reach = append(reach, owner.Reach()...)
		}
	}
	for _, namespace := range asked.Plan.Namespaces {
		if asked.Everywhere || slices.Contains(reach, namespace) {
			continue
		}
		if permitted, err := l.hasVerb(ctx, w, v1alpha1.VerbUse, namespace); err != nil {
			return err
		} else if !permitted {
			return fmt.Errorf("%w\n%s", rollback.Outside(asked.Plan, namespace), howToGrantUse(w, namespace))
		}
		asked.Namespaces = append(asked.Namespaces, namespace)
	}
	return rollback.CheckData(asked.Plan, asked.DeleteData)
}

// pinsTooSoon is true of a write that pins a source while the API server does not enforce the rollback's limit.
func (w write) pinsTooSoon(record *v1alpha1.BreakGlass) bool {
	pin, status := record.Spec.Pause.Pin(), record.Status.Rollback
	if pin == nil || pin.Object.UID != w.Ref.UID || status == nil || status.Phase != v1alpha1.RollbackPending && status.Phase != v1alpha1.RollbackRefused {
		return false
	}
	path := fields.Of(pin.Path...)
	return w.New.At(path).Raw() == pin.Value && w.Old.At(path).Raw() != pin.Value
}

// allowKeepMarks lets the responder of a rollback tell Flux not to prune an object that holds data. Anyone may take such a mark off again.
func (l *lookups) allowKeepMarks(ctx context.Context, w write, windows window.View, changes []classify.Change) {
	pinner, pins := w.management.Engine.(engine.Pinner)
	if !pins || !rollback.MayHoldData(w.Ref) {
		return
	}
	key, value := pinner.KeepMark(*w.owner())
	mark := fields.Annotation(key)
	for i, change := range changes {
		if !slices.Equal(change.Path, mark) {
			continue
		}
		if change.New == nil && isOnlyOwner(engine.KeepMarkManager, w.Old, mark) || change.New.Text() == value && l.isRollingBack(ctx, w, windows) {
			changes[i].Ruling = engine.Routine
		}
	}
}

func isOnlyOwner(name string, object *fields.Object, path fields.Path) (owns bool) {
	for _, manager := range object.Managers() {
		if manager.Owns(path) {
			if owns = manager.Name == name; !owns {
				return false
			}
		}
	}
	return owns
}

// isRollingBack reports whether the writer is a responder of an open window that rolls back the object's owner.
func (l *lookups) isRollingBack(ctx context.Context, w write, windows window.View) bool {
	app := *w.owner()
	return slices.ContainsFunc(windows.Records, func(record *v1alpha1.BreakGlass) bool {
		asked := record.Rollback()
		if asked == nil || !record.OpenAt(l.Now) || record.Spec.Owner == nil || *record.Spec.Owner != app && !slices.Contains(asked.SharedWith, app) {
			return false
		}
		permitted, err := l.hasVerb(ctx, w, v1alpha1.VerbUse, record.Namespace)
		l.fault(faultLookup, err)
		return permitted
	})
}

// mayPin keeps a responder from rolling back others' apps through a shared source. A source that no engine
// manages is not guarded, so whoever may patch it gains nothing from a window.
func (l *lookups) mayPin(ctx context.Context, w write, source engine.Subject, sharedWith []v1alpha1.OwnerRef) error {
	if management, _ := l.Cluster.Resolve(ctx, source); management == nil || len(sharedWith) == 0 {
		return nil
	}
	if permitted, err := l.hasVerb(ctx, w, v1alpha1.VerbUse, source.Ref.Namespace); permitted || err != nil {
		return err
	}
	for _, other := range sharedWith {
		if _, lacks, err := l.placeWithoutUse(ctx, w, other); err != nil {
			return err
		} else if lacks {
			return fmt.Errorf("pinning %s would also roll back %s, which deploys where you are no responder\n%s", source.Ref, other, howToGrantUse(w, source.Ref.Namespace))
		}
	}
	return nil
}
