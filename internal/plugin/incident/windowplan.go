package incident

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/protocol"
)

// planWindow asks the guard what would come of a window, and returns its refusal as an error.
// The plan is nil only for a window with no options, on an object that needs none.
func (o *opener) planWindow(ctx context.Context, p place) (plan *protocol.WindowPlan, err error) {
	if p.object == nil {
		// Any ConfigMap can stand in for the new one, and Kubernetes keeps this one in every namespace.
		standIn := p.ref
		standIn.Name = "kube-root-ca.crt"
		if p.object, err = byref.Get(ctx, o.Client, standIn); apierrors.IsNotFound(err) {
			if p.object, err = createConfigMap(ctx, o.Session, p.ref); err == nil {
				defer discard(ctx, o.Session, p.object)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	err = patiently(ctx, func() (err error) {
		switch plan, err = o.dryRun(ctx, p); {
		case err != nil:
			return o.Explain(err, p.ref)
		case plan == nil && p.options != annotation.Options{}:
			return errNoAnswer
		case plan != nil && plan.Refusal != nil:
			return plan.Refusal
		default:
			return nil
		}
	})
	switch {
	case protocol.HasCause(err, protocol.NoResponder):
		return nil, o.WithResponderBinding(ctx, err, p.ref.HomeNamespace())
	case protocol.HasCause(err, protocol.Unlinked):
		return nil, o.NeedsHub(err)
	case errors.Is(err, errNoAnswer):
		return nil, fmt.Errorf("nothing was changed, because %w for %s. Either no engine manages it, or the guard is down, overloaded, or older than this plugin:\n  %s",
			err, p.ref, o.Gitonly("", "doctor"))
	default:
		return plan, err
	}
}

func (o *opener) dryRun(ctx context.Context, p place) (*protocol.WindowPlan, error) {
	heard, err := o.DryRun(ctx, p.object.DeepCopy(), protocol.AsksForPlan, session.Annotating(o.annotations(p)))
	return heard.Plan, err
}
