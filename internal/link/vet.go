package link

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/text/plain"
)

func refuse(format string, args ...any) error {
	return &protocol.RefusalError{Message: fmt.Sprintf(format, args...)}
}

func refuseForNow(message string) error {
	return &protocol.RefusalError{Message: message, Causes: []metav1.CauseType{protocol.TryAgain}}
}

// isDenial is true of a write that RBAC or a policy has refused, and not the guard.
func isDenial(err error) bool {
	return protocol.RefusalIn(err) == nil && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err))
}

// vet refuses what would move or hold up an app of another cluster, or deploy what never ran. It names no such app.
// The hub's guard checks the rest, as for any responder.
func (r *relay) vet(ctx context.Context, rollsBack bool) error {
	if r.spokeOf(r.owner) != r.spoke {
		return refuse("the link cannot tell that %s still deploys to this cluster", r.owner)
	}
	if r.window != nil && !rollsBack {
		return nil
	}
	known, kind := r.view.Load(), engines.KindOf(r.owner)
	_, owner, err := known.ReadByKey(ctx, engines.KeyOf(r.owner))
	if err != nil {
		return err
	}
	if export := exportOf(known.Owners.Get(r.owner)); export == nil || kind.DestinationOf(owner) != export.destination {
		return refuse("%s no longer deploys to this cluster", r.owner)
	}
	isElsewhere := func(other v1alpha1.OwnerRef) bool { return !r.isSameCluster(r.spokeOf(other)) }
	if slices.ContainsFunc(kind.Pauser.Foresee(known.View, gitops.Intent{Owner: owner, RollsBack: rollsBack, Now: time.Now()}).Stalled, isElsewhere) {
		return refuse("an app of another cluster depends on %s, and would stall. Only a responder on the hub can decide that", r.owner)
	}
	if !rollsBack {
		return nil
	}
	asked := r.request.Rollback
	if asked.ID == "" || strings.ContainsAny(asked.ID, ", \t\r\n") {
		return refuse("%q is no revision", plain.Shorten(asked.ID, 60))
	}
	if _, pins := kind.Pauser.(gitops.Pinner); !pins {
		return nil // The guard takes only an entry of the history, or a merge that the link vouches for.
	}
	plan, err := kind.Pauser.PlanRollback(known.View, owner, asked.ID, gitops.Past{})
	switch {
	case err != nil:
		return refuse("%v", err)
	case plan.NeverRan:
		return refuse("the history of %s lacks %s, and a spoke goes back only to what ran there", r.owner, plan.ID)
	case slices.ContainsFunc(plan.SharedWith, isElsewhere):
		return refuse("an app of another cluster shares the source of %s, and would go back too. Pause the app and fix it by hand, or revert in Git", r.owner)
	case slices.ContainsFunc(plan.SharedWith, func(other v1alpha1.OwnerRef) bool { return !slices.Contains(asked.SharedWith, other) }):
		return refuse("more apps share the source of %s than the request names. Try again", r.owner)
	default:
		return r.tryPin(ctx, plan)
	}
}

// tryPin is a dry run, since a rollback whose source cannot be pinned would never end.
func (r *relay) tryPin(ctx context.Context, plan gitops.RollbackPlan) error {
	pinned, _, err := r.view.Load().ReadByKey(ctx, plan.Pinned)
	if err != nil {
		return err
	}
	patch := map[string]any{}
	plan.Pin.Set(patch, plan.ID, 0)
	err = r.hub.Patch(ctx, byref.Stub(pinned), client.RawPatch(types.MergePatchType, []byte(plain.JSON(patch))), client.DryRunAll, client.FieldOwner(fields.PauseManager))
	if isDenial(err) {
		return refuse("%s cannot be pinned: %v", pinned, err)
	}
	return err
}
