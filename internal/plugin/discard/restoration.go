package discard

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
)

// Restoration puts the fields of one object back as Git has them.
type Restoration struct {
	Object v1alpha1.ObjectRef
	Owner  *v1alpha1.OwnerRef
	Steps  []Step
}

// Step takes one field from its live value to Git's.
type Step struct {
	results.Field
	// Stays is set if the value is no drift after all. The field then only loses the tool's name in managedFields.
	Stays bool

	edit handedit.Edit
	// isFromGit is set if only Git showed what the field should be.
	isFromGit bool
	isData    bool
}

func (p *Plan) addRestoration(ctx context.Context, git *gitValues, finding drift.Finding) {
	restoration, mayBeAdopted := Restoration{Object: finding.Object, Owner: finding.Owner}, false
	if finding.Owner != nil {
		// An Application that is on a hub, or hidden from the user, may be behind too.
		sync, needsSyncs := drift.SyncOf(ctx, git.Session, *finding.Owner)
		mayBeAdopted = sync.IsBehind || needsSyncs && sync.Command == ""
	}
	for _, field := range finding.Fields {
		inGit := field.Edit
		if field.Unconfirmed || mayBeAdopted {
			switch value, err := git.of(ctx, finding, field); {
			case err == nil:
				inGit.Before = value
			case field.Unconfirmed:
				edit := git.Kubectl(finding.Object.Namespace, "edit", finding.Object.TypeAndName())
				reason := fmt.Sprintf("only Git can tell what it should be, and that failed: %v. If you know, set it yourself:  %s", err, edit)
				p.Unknown = append(p.Unknown, results.Failure{Field: field.Field, Reason: reason})
				continue
			default:
				if note := fmt.Sprintf("This goes by the last sync of %s, since its later commits could not be read: %v.", finding.Owner, err); !slices.Contains(p.Notes, note) {
					p.Notes = append(p.Notes, note)
				}
			}
		}
		restoration.Steps = append(restoration.Steps, newStep(finding.Object, inGit, field))
	}
	if len(restoration.Steps) > 0 {
		p.Restorations = append(p.Restorations, restoration)
	}
}

// newStep reverses an edit from Git's value to the live one.
func newStep(object v1alpha1.ObjectRef, made handedit.Edit, found drift.Field) Step {
	step := Step{edit: handedit.Edit{Path: made.Path, Before: made.After, After: made.Before}, isFromGit: found.Unconfirmed, isData: found.IsData}
	step.Field = drift.Shown(object, step.edit)
	switch {
	case gitedit.IsInGit(made):
		step.Stays, step.Summary = true, step.Path+": stays, since Git has this value"
	case found.IsReplicas && made.Before == nil:
		step.Stays, step.Summary = true, step.Path+": stays, since Git leaves the count open"
	}
	return step
}

var errChanged = errors.New("it has changed since it was shown")

// carryOut makes all steps in one write where it can, so that pods restart once.
func (r Restoration) carryOut(ctx context.Context, s *session.Session, steps []Step, dryRun bool) error {
	return retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
		live, err := byref.Get(ctx, s.Client, r.Object)
		if err != nil {
			return err
		}
		for _, step := range steps {
			if value, _ := step.edit.Path.Get(live.Object); live.GetUID() != r.Object.UID || !reflect.DeepEqual(value, step.edit.Before) {
				return errChanged
			}
		}
		rehearsed := withSteps(live, steps, func(Step) bool { return true })
		quietly, _ := session.Listen(ctx, false)
		if err := s.Client.Patch(quietly, rehearsed, patchFrom(live), client.DryRunAll); err != nil || dryRun {
			return err
		}
		var all, removed []fields.Path
		hasDefault := false
		for _, step := range steps {
			if all = append(all, step.edit.Path); step.isRemoval() {
				_, isBack := step.edit.Path.Get(rehearsed.Object)
				removed, hasDefault = append(removed, step.edit.Path), hasDefault || isBack
			}
		}
		if !hasDefault {
			removed = nil
		}
		next := withSteps(live, steps, func(step Step) bool { return !hasDefault || !step.isRemoval() })
		if !reflect.DeepEqual(next, live) {
			if err := s.Client.Patch(ctx, next, patchFrom(live)); err != nil {
				return err
			}
		}
		return release(ctx, s, r.Object, all, removed)
	})
}

func (s Step) isRemoval() bool { return !s.Stays && s.edit.After == nil }

func withSteps(live *unstructured.Unstructured, steps []Step, isWanted func(Step) bool) *unstructured.Unstructured {
	next := live.DeepCopy()
	for _, step := range steps {
		if !step.Stays && isWanted(step) {
			step.edit.Path.Set(next.Object, runtime.DeepCopyJSONValue(step.edit.After), 0)
		}
	}
	return next
}

// patchFrom fails if anyone else has written the object since it was read.
func patchFrom(live *unstructured.Unstructured) client.Patch {
	return client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{})
}
