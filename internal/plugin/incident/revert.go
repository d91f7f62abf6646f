package incident

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
)

// RevertPlan is the changes that are to be undone.
type RevertPlan struct {
	Records *windows.Records
	Windows []*windows.Window
	// Created are the objects that were created by hand during the windows.
	Created []v1alpha1.CreatedObject

	objects []*windows.Changed
	dryRun  bool
}

// Reverted is the result of revert.
type Reverted struct {
	metav1.TypeMeta `json:",inline"`

	DryRun    bool              `json:"dryRun,omitempty"`
	Undone    []results.Field   `json:"undone"`
	NotUndone []results.Failure `json:"notUndone"`
	// Deleted and Kept are the objects that were created by hand during the window.
	Deleted []v1alpha1.CreatedObject `json:"deleted,omitempty"`
	Kept    []v1alpha1.CreatedObject `json:"kept,omitempty"`
}

// PlanRevert changes nothing.
func PlanRevert(ctx context.Context, t *targets.Target, dryRun bool) (*RevertPlan, error) {
	records, choices, err := t.Choices(ctx)
	if err != nil {
		return nil, err
	}
	changed := targets.WithChanges(choices)
	if len(changed) > 1 && !t.All {
		return nil, t.WhichOne("several windows have changes, and you did not say --all", records, changed, session.Switch("--dry-run", dryRun))
	}
	created, err := createdToRevert(ctx, t, records, choices, changed)
	chosen, changes := targets.Flatten(changed)
	return &RevertPlan{records, chosen, created, records.Objects(ctx, t.Client, changes), dryRun}, err
}

// createdToRevert is what was created during the windows that are reverted. Where no window has changes, that is the newest with any such object.
func createdToRevert(ctx context.Context, t *targets.Target, records *windows.Records, choices, changed []targets.Choice) ([]v1alpha1.CreatedObject, error) {
	if len(changed) > 0 && !t.All {
		return createdUnder(ctx, t.Session, targets.NamedWindows(changed)...), nil
	}
	settled, err := settledWindows(ctx, t, records)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(settled, targets.NamedWindows(choices))
	if t.All {
		return createdUnder(ctx, t.Session, all...), nil
	}
	for _, window := range slices.Backward(all) {
		if created := createdUnder(ctx, t.Session, window); len(created) > 0 {
			return created, nil
		}
	}
	return nil, nil
}

// Deletable leaves out the created objects that a controller may have made.
func (p *RevertPlan) Deletable() []v1alpha1.CreatedObject {
	return slice.Without(p.Created, func(object v1alpha1.CreatedObject) bool { return object.Unconfirmed })
}

// Revert undoes all that it can, and deletes the doomed objects.
func (p *RevertPlan) Revert(ctx context.Context, s *session.Session, doomed []v1alpha1.CreatedObject) (*Reverted, error) {
	if err := s.Need(ctx, rightsToRevert(p.objects, doomed)...); err != nil {
		return nil, err
	}
	result := &Reverted{TypeMeta: results.Kind("Revert"), DryRun: p.dryRun, Undone: []results.Field{}, NotUndone: []results.Failure{}}
	fail := func(field results.Field, reason string) {
		result.NotUndone = append(result.NotUndone, results.Failure{Field: field, Reason: reason})
	}
	cluster := s.Client
	if p.dryRun {
		cluster = client.NewDryRunClient(cluster)
	}
	for _, object := range p.objects {
		if object.Deletion != nil {
			fail(results.OfDeletion(object.Ref), "a deletion cannot be undone; the next sync creates the object again, if Git has it")
		}
		for _, undone := range object.Undo(ctx, cluster) {
			if field := results.OfEdit(object.Ref, undone.Edit); undone.Err == nil {
				result.Undone = append(result.Undone, field)
			} else {
				fail(field, whyNotUndone(undone.Err))
			}
		}
	}
	// These go last, since a changed field may have referred to one.
	for _, object := range p.Created {
		if !lists(doomed, object) {
			result.Kept = append(result.Kept, object)
			continue
		}
		err := cluster.Delete(ctx, byref.Stub(object.Object), client.Preconditions{UID: &object.Object.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil {
			fail(results.OfCreation(object.Object), whyNotUndone(err))
		} else {
			result.Deleted = append(result.Deleted, object)
		}
	}
	return result, nil
}

func rightsToRevert(changed []*windows.Changed, doomed []v1alpha1.CreatedObject) []session.Right {
	var rights []session.Right
	for _, object := range changed {
		if len(object.OwnEdits()) > 0 {
			rights = append(rights, session.ToEdit(object.Ref))
		}
	}
	for _, object := range doomed {
		rights = append(rights, session.Right{Verbs: []string{"delete"}, Object: object.Object})
	}
	return rights
}

func whyNotUndone(err error) string {
	switch line := firstLine(err); {
	case errors.Is(err, windows.ErrConcealed):
		return line + "; Git's value returns with the first sync after the window"
	case errors.Is(err, windows.ErrSuperseded):
		return line + "; revert that one first"
	case protocol.IsUnanswered(err):
		return "no guard answered; try again when it is back"
	case protocol.RefusalIn(err) != nil:
		return "the guard refuses; open a window and try again: " + line
	case apierrors.IsInvalid(err):
		return "the API server refuses to change it back: " + line
	default:
		return line
	}
}

// firstLine has no credential, and none of the API server's preamble to a denial.
func firstLine(err error) string {
	if refusal := protocol.RefusalIn(err); refusal != nil {
		err = refusal
	}
	line, _, _ := strings.Cut(credential.Redact(err.Error()), "\n")
	return line
}
