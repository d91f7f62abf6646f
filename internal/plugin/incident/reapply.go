package incident

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/text/credential"
)

// Reapplied is the result of reapply.
type Reapplied struct {
	metav1.TypeMeta `json:",inline"`

	Reapplied    []results.Field   `json:"reapplied"`
	NotReapplied []results.Failure `json:"notReapplied"`
	// Window holds the fixes. It is absent if there was nothing to hold.
	Window *results.Window `json:"window,omitempty"`

	Opened Opened `json:"-"`
}

// Reapply puts back all that it can of an object's lost fixes, under a window.
func Reapply(ctx context.Context, t *targets.Target, request Request) (*Reapplied, error) {
	if len(t.Args) == 0 {
		return nil, fmt.Errorf("say which object's fixes to put back. To list them:\n  %s", t.Gitonly(t.Namespace, "status"))
	}
	if request.Reason = credential.Redact(request.Reason); strings.TrimSpace(request.Reason) == "" {
		return nil, errors.New("say why, for the record: add --reason 'INC-42: checkout is down again'")
	}
	ref, err := t.NamedObject()
	if err != nil {
		return nil, err
	}
	current, err := readState(ctx, t)
	if err != nil {
		return nil, err
	}
	if len(current.losses) == 0 {
		return nil, fmt.Errorf("no fix of %s was lost in the last day, so there is nothing to put back. %s", ref, t.Elsewhere(current.records))
	}
	latest := current.losses[len(current.losses)-1]
	// The fields are named as in the API version that they were changed in.
	ref.Version = latest.Object.Version

	result := &Reapplied{TypeMeta: results.Kind("Reapply"), Reapplied: []results.Field{}, NotReapplied: []results.Failure{}, Opened: Opened{Object: ref}}
	var outcomes []windows.Reapplied
	if slices.ContainsFunc(current.losses, func(loss windows.Loss) bool { return loss.Unrestorable() == nil }) {
		if result.Opened, err = (&opener{t, request, current.records}).ensureWindow(ctx, ref, latest.Owner); err != nil {
			return nil, err
		}
		outcomes = windows.Reapply(ctx, t.Client, ref, current.losses)
	} else {
		for _, loss := range current.losses {
			outcomes = append(outcomes, windows.Reapplied{Loss: loss, Err: loss.Unrestorable()})
		}
	}
	for _, outcome := range outcomes {
		if field := results.OfChange(outcome.Change); outcome.Err == nil {
			result.Reapplied = append(result.Reapplied, field)
		} else {
			result.NotReapplied = append(result.NotReapplied, results.Failure{Field: field, Reason: firstLine(t.Explain(outcome.Err, ref))})
		}
	}
	if holder := result.Opened.Window; holder != nil {
		current.records.Now = t.Now()
		result.Window = new(results.NewWindow(current.records, holder))
	}
	return result, nil
}

// ensureWindow opens none if one covers the object.
func (o *opener) ensureWindow(ctx context.Context, ref v1alpha1.ObjectRef, owner *v1alpha1.OwnerRef) (Opened, error) {
	if err := o.Need(ctx, session.ToEdit(ref)); err != nil {
		return Opened{}, err
	}
	object, err := byref.Get(ctx, o.Client, ref)
	if err != nil {
		return Opened{}, o.Explain(err, ref)
	}
	holder := o.known.Holder(&v1alpha1.Change{Object: byref.RefTo(object), Owner: owner}, nil)
	if holder != nil && (holder.Spec.Target.UID != object.GetUID() || isAnnotatedFor(object, holder)) {
		return Opened{Object: ref, Window: holder, Records: o.known, WasOpen: true}, nil
	}
	return o.open(ctx, place{ref: ref, object: object})
}
