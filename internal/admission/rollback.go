package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
)

// repeatsRollback is true of a write that leaves the option as it was, such as an extension. A dry run always plans afresh.
func repeatsRollback(w write, record *v1alpha1.BreakGlass, options annotation.Options) bool {
	old, _ := annotation.ParseOptions(annotation.Of(w.Old).Options) // What cannot be read asked for nothing.
	return record.Rollback() != nil && old.SameRollback(options) && !w.request.DryRun
}

func (e *evaluation) withRollback(ctx context.Context, w write, windows breakglass.View, s scope, plan gitops.RollbackPlan, options annotation.Options) (scope, error) {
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
	plan.By, plan.At = w.actor.Name, metav1.NewMicroTime(e.Now)
	plan.DeleteData, plan.RehearseOnly = options.DeleteData, options.Rehearse
	if err := e.checkShownPlan(ctx, w, *s.record.Spec.Owner, &plan.Rollback); err != nil {
		return s, err
	}
	if relayed := e.relayedBy(w); relayed != nil {
		plan.Everywhere, plan.Namespaces = relayed.Everywhere, relayed.Namespaces
	}
	s.pause.Rollback, s.caveat, s.recipe = &plan.Rollback, plan.Caveat, plan.Recipe
	switch {
	case plan.Pin == nil:
		return s, nil
	case options.Rehearse:
		return s, fmt.Errorf("%s cannot rehearse a rollback", s.record.Spec.Owner.Engine)
	case s.pause.Relay != nil:
		s.pause.Relay.Pins = true
		return s, e.mayRollBack(ctx, w, "its source", plan.SharedWith, "")
	}
	ref, pinned, err := e.Cluster.ReadByKey(ctx, plan.Pinned)
	if err != nil {
		return s, err
	}
	if pinned.At(fields.Of(s.pause.Suspension().Path...)).IsTrue() && ref.UID != s.pause.Object.UID {
		return s, fmt.Errorf("its source %s is suspended", ref)
	}
	if err := e.mayPin(ctx, w, gitops.Subject{Ref: ref, Old: pinned}, plan.SharedWith); err != nil {
		return s, err
	}

	pin := pauseField(ref, pinned, plan.Pin, strconv.Quote(plan.ID))
	isSame := func(other v1alpha1.PauseField) bool {
		return other.Object.UID == ref.UID && slices.Equal(other.Path, pin.Path)
	}
	for _, other := range windows.Records {
		// This window would take the other's pin for the source's own value, and put it back for good.
		if pause := other.Spec.Pause; pause != nil && other.Status.ResumedAt == nil && !breakglass.Same(other, s.record) && slices.ContainsFunc(pause.Fields, isSame) {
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
func (e *evaluation) checkShownPlan(ctx context.Context, w write, app v1alpha1.OwnerRef, asked *v1alpha1.Rollback) (err error) {
	if sent := annotation.Of(w.New).Plan; sent != annotation.Of(w.Old).Plan {
		if asked.Plan, err = rollback.Parse(sent); err != nil {
			return fmt.Errorf("%s cannot be read: %w", v1alpha1.AnnotationBreakGlassPlan, err)
		}
	}
	if asked.Everywhere, err = e.hasVerb(ctx, w, v1alpha1.VerbUse, ""); err != nil || asked.Plan == nil {
		return err
	}
	var reach []string
	for _, ref := range append([]v1alpha1.OwnerRef{app}, asked.SharedWith...) {
		if owner := e.Cluster.Owners.Get(ref); owner != nil {
			reach = append(reach, owner.Reach()...)
		}
	}
	for _, namespace := range asked.Plan.Namespaces {
		if asked.Everywhere || slices.Contains(reach, namespace) {
			continue
		}
		if permitted, err := e.hasVerb(ctx, w, v1alpha1.VerbUse, namespace); err != nil {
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
func (e *evaluation) allowKeepMarks(ctx context.Context, w write, windows breakglass.View, changes []classify.Change) {
	pinner, pins := w.management.Kind.Pauser.(gitops.Pinner)
	if !pins || !rollback.MayHoldData(w.Ref) {
		return
	}
	key, value := pinner.KeepMark(*w.owner())
	mark := fields.Annotation(key)
	for i, change := range changes {
		if !slices.Equal(change.Path, mark) {
			continue
		}
		if change.New == nil && isOnlyOwner(gitops.KeepMarkManager, w.Old, mark) || change.New.Text() == value && e.isRollingBack(ctx, w, windows) {
			changes[i].Ruling = gitops.Routine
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
func (e *evaluation) isRollingBack(ctx context.Context, w write, windows breakglass.View) bool {
	app := *w.owner()
	return slices.ContainsFunc(windows.Records, func(record *v1alpha1.BreakGlass) bool {
		asked := record.Rollback()
		if asked == nil && record.Relay() != nil {
			asked = &v1alpha1.Rollback{} // A hub pins as soon as it is asked, so the marks come first, under a pause.
		}
		if asked == nil || !record.OpenAt(e.Now) || record.Spec.Owner == nil || *record.Spec.Owner != app && !slices.Contains(asked.SharedWith, app) {
			return false
		}
		permitted, err := e.hasVerb(ctx, w, v1alpha1.VerbUse, record.Namespace)
		e.fault(faultLookup, err)
		return permitted
	})
}

// mayPin keeps a responder from rolling back others' apps through a shared source. A source that no engine
// manages is not guarded, so whoever may patch it gains nothing from a window.
func (e *evaluation) mayPin(ctx context.Context, w write, source gitops.Subject, sharedWith []v1alpha1.OwnerRef) error {
	if management, _ := e.Cluster.Resolve(ctx, source); management == nil || len(sharedWith) == 0 {
		return nil
	}
	if permitted, err := e.hasVerb(ctx, w, v1alpha1.VerbUse, source.Ref.Namespace); permitted || err != nil {
		return err
	}
	return e.mayRollBack(ctx, w, source.Ref.String(), sharedWith, source.Ref.Namespace)
}

// mayRollBack is for the other owners of a source. A responder in the namespace grantIn could pin that.
func (e *evaluation) mayRollBack(ctx context.Context, w write, source string, sharedWith []v1alpha1.OwnerRef, grantIn string) error {
	for _, other := range sharedWith {
		if _, lacks, err := e.placeWithoutUse(ctx, w, other); err != nil {
			return err
		} else if lacks {
			return fmt.Errorf("pinning %s would also roll back %s, which deploys where you are no responder\n%s", source, other, howToGrantUse(w, grantIn))
		}
	}
	return nil
}
