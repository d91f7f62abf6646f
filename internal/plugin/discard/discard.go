package discard

import (
	"context"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/text/credential"
)

// Result is the result of discard.
type Result struct {
	metav1.TypeMeta `json:",inline"`

	DryRun bool `json:"dryRun,omitempty"`
	// Restored go from the value that was set by hand to Git's. Kept turned out to be no drift.
	Restored []results.Field `json:"restored"`
	Kept     []results.Field `json:"kept"`
	Deleted  []Deletion      `json:"deleted"`
	// Reconciling are the owners that were asked to put Git's release back.
	Reconciling  []v1alpha1.OwnerRef `json:"reconciling"`
	NotDiscarded []results.Failure   `json:"notDiscarded"`
}

// CarryOut does all of the plan that the API server lets it. Objects are deleted last, since a field may have referred to one.
func (p *Plan) CarryOut(ctx context.Context, s *session.Session, dryRun bool) *Result {
	result := &Result{
		TypeMeta: results.Kind("Discard"), DryRun: dryRun, Restored: []results.Field{}, Kept: []results.Field{}, Deleted: []Deletion{},
		Reconciling: []v1alpha1.OwnerRef{}, NotDiscarded: append([]results.Failure{}, p.Unknown...),
	}
	cluster := s.Client
	if dryRun {
		cluster = client.NewDryRunClient(cluster)
	}
	for _, restoration := range p.Restorations {
		result.restore(ctx, s, restoration)
	}
	for _, owner := range p.Reconciles {
		if err := requestReconcile(ctx, s, cluster, owner); err != nil {
			result.fail(results.Field{Object: engines.ObjectOf(owner), Summary: "not asked to reconcile"}, reasonOf(err))
		} else {
			result.Reconciling = append(result.Reconciling, owner)
		}
	}
	isGone, fieldsStay := map[v1alpha1.ObjectRef]bool{}, len(result.NotDiscarded) > 0
	for _, deletion := range p.Deletions {
		var err error
		switch {
		case deletion.With != nil && !isGone[*deletion.With]:
			continue
		case fieldsStay:
			err = errors.New("a field that could not be discarded may refer to it; name it alone to delete it all the same")
		case deletion.With == nil:
			err = cluster.Delete(ctx, byref.Stub(deletion.Object), client.Preconditions{UID: &deletion.Object.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
		}
		if isGone[deletion.Object] = client.IgnoreNotFound(err) == nil; isGone[deletion.Object] {
			result.Deleted = append(result.Deleted, deletion)
		} else {
			result.fail(results.Field{Object: deletion.Object, Summary: "not deleted"}, reasonOf(err))
		}
	}
	return result
}

// restore tries an object's steps together, and then each alone.
func (r *Result) restore(ctx context.Context, s *session.Session, restoration Restoration) {
	together := restoration.carryOut(ctx, s, restoration.Steps, r.DryRun)
	for _, step := range restoration.Steps {
		err := together
		if err != nil && len(restoration.Steps) > 1 {
			err = restoration.carryOut(ctx, s, []Step{step}, r.DryRun)
		}
		switch {
		case protocol.RefusalIn(err) != nil && restoration.Owner != nil:
			r.fail(step.Field, whenRefused(ctx, s, *restoration.Owner, step, err))
		case err != nil:
			r.fail(step.Field, reasonOf(s.Explain(err, restoration.Object)))
		case step.Stays:
			r.Kept = append(r.Kept, step.Field)
		default:
			r.Restored = append(r.Restored, step.Field)
		}
	}
}

func (r *Result) fail(field results.Field, reason string) {
	r.NotDiscarded = append(r.NotDiscarded, results.Failure{Field: field, Reason: reason})
}

// whenRefused says what to do about the guard's denial. The guard has no access to Git, so it lets through only what the object itself proves.
func whenRefused(ctx context.Context, s *session.Session, owner v1alpha1.OwnerRef, step Step, denial error) string {
	if !step.isFromGit {
		return reasonOf(denial)
	}
	advice := "the guard cannot see that this is what Git says. Have " + owner.Engine + " apply Git again, and discard what is left"
	if command := drift.ApplyAgain(ctx, s, owner); command != "" {
		advice += ":  " + command
	}
	return advice
}

func requestReconcile(ctx context.Context, s *session.Session, cluster client.Client, owner v1alpha1.OwnerRef) error {
	ref := engines.ObjectOf(owner)
	mapping, err := cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: ref.Group, Kind: ref.Kind})
	if err != nil {
		return err
	}
	ref.Version = mapping.GroupVersionKind.Version
	live, err := byref.Read(ctx, cluster, ref)
	if err != nil {
		return err
	}
	if live.Get("spec", "suspend").IsTrue() {
		return errors.New("it is suspended, and puts Git's release back when it resumes")
	}
	return cluster.Patch(ctx, byref.Stub(ref), session.MergePatch(drift.ReconcileRequest(s.Now())))
}

// reasonOf is one line. The API server may quote the values of an object that it refuses.
func reasonOf(err error) string {
	return credential.Redact(strings.Join(strings.Fields(err.Error()), " "))
}
