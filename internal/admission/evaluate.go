// Package admission decides what is to be done about one admission request. Start reading at Evaluate.
//
// Evaluate changes nothing, and has no clock and no client. All that it knows comes from the request and
// from a Snapshot, and all that it wants done is in the Plan that it returns. The guard carries the plan
// out. `gitonly review` prints it, and `kubectl gitonly explain` reads its classes.
package admission

import (
	"context"
	"slices"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/declared"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/irreversible"
	"gitonly.dev/gitonly/internal/protocol"
)

// Stage is which of the two webhooks was called.
type Stage string

// The stages. Every request passes Mutate first, whose plan has all the effects. Validate fails closed, and sees people,
// and engines that could end a hold. Its plan only refuses what Mutate missed.
const (
	Mutate   Stage = "mutate"
	Validate Stage = "validate"
)

// Snapshot is a read-only view of the cluster and of the guard's settings. Its lookups are made only
// when the answer matters, so that denying a person's update needs no API call.
type Snapshot struct {
	Now       time.Time
	Cluster   ownership.Cluster
	Directory *actor.Directory
	Filter    *filter.Filter
	// Policy may be nil. The plan then has the classes of the changes, and no verdict.
	Policy    Policy
	Windows   Windows
	Authorize Authorizer
	Hasher    *handedit.Hasher
	// CustomRules knows the validation rules of custom resources. It may be nil.
	CustomRules CustomRules
	// Pods may be nil. A pod's token is then classed by its field manager alone.
	Pods Pods
	// HandMadeRequest is set if no API server made the request, so that its managedFields do not show who changed what.
	HandMadeRequest bool
	// FollowsDrift tells whether an object has a change from outside any window that is not over. It may be nil.
	FollowsDrift func(v1alpha1.ObjectRef) bool
	// Taken has, by path, the fields that Git sets and that a write outside any window has changed. It may be nil.
	Taken func(context.Context, v1alpha1.ObjectRef) (map[string]declared.Taking, error)
	// PeopleSkipValidation is set if the validating webhook judges nobody: the chart is not enforcing, or that webhook has been deleted.
	PeopleSkipValidation bool
	// RecordFailure is why an earlier plan for this request could not be written to its window's record.
	RecordFailure error
}

// Policy gives the verdict on a write.
type Policy interface {
	Decide(context.Context, *policy.Input) (policy.Decision, error)
}

// Windows looks up the windows that concern an object.
type Windows interface {
	Cached(object v1alpha1.ObjectRef, now time.Time) breakglass.View
	// Refresh reads them from the API server. If it cannot, it returns the cached view with the error.
	Refresh(ctx context.Context, cached breakglass.View) (breakglass.View, error)
}

// Authorizer tells whether a user has a verb on breakglasses in a namespace, or in all if it is empty.
type Authorizer func(ctx context.Context, user actor.User, verb, namespace string) (bool, error)

// Pods finds out what started the pod that a token is bound to.
type Pods interface {
	Origin(context.Context, ownership.Cluster, actor.Pod) (actor.Origin, error)
}

// CustomRules tells whether a custom resource's definition forbids an update.
type CustomRules interface {
	Refuses(context.Context, irreversible.Update) (bool, error)
}

// Evaluate returns the plan for a request. An error means that it cannot be decided, and leaves the
// write to the webhook's failure policy.
func Evaluate(ctx context.Context, stage Stage, request *wire.Request, snapshot Snapshot) (Plan, error) {
	e := &evaluation{Snapshot: snapshot}
	plan, err := e.plan(ctx, stage, request)
	if stage == Mutate && protocol.IsPlugin(request.FieldManager) {
		// The API server shortens each warning when they add up to too much, so a long reply goes alone.
		if e.reply.Origin != nil || e.reply.Plan != nil {
			plan.Response.Warnings = nil
		}
		plan.Response.Warnings = slices.Insert(plan.Response.Warnings, 0, e.reply.Warning())
	}
	plan.Faults, plan.HubWriter = e.faults, e.hubWriter
	return plan, err
}

func (e *evaluation) plan(ctx context.Context, stage Stage, request *wire.Request) (Plan, error) {
	if request.Operation == wire.Create && stage == Mutate {
		return e.planCreation(ctx, request)
	}
	write, needsPlan, err := e.readWrite(ctx, stage, e.withProjectAsNamespace(ctx, stage, request))
	switch {
	case err != nil:
		return Plan{}, err
	case !needsPlan:
		return Plan{NotJudged: alwaysPasses}, nil
	}
	e.hubWriter = e.asHubWriter(write)
	// Any Namespace can carry a mode. It can carry a window, as any CRD can, since what it holds may be managed from a hub.
	isUnmanaged := write.management == nil && !write.Ref.IsNamespace() && !catalog.CRDs.Is(write.Ref) && !write.standsForMore()
	switch refusal := e.refusalOfPromotion(ctx, write); {
	case refusal != "" && stage == Validate:
		return Plan{Response: wire.Response{Denial: missedByMutation(write, "is paused")}}, nil
	case refusal != "":
		return Plan{Response: wire.Response{Denial: refusal}}, nil
	case stage == Validate && (write.actor.Kind == actor.Engine || !e.Filter.Validates(request.User, request.Object)):
		return e.planBackstop(ctx, write)
	case write.uninstalls && write.actor.Kind != actor.Engine:
		return e.planUninstall(ctx, write)
	case stage == Validate && isUnmanaged:
		return Plan{NotJudged: notManaged}, nil
	case stage == Validate:
		return e.planVerification(ctx, write)
	case write.actor.Kind == actor.Engine:
		plan, err := e.planEngineWrite(ctx, write)
		if plan.Response.Denial == "" {
			plan.Audit = e.deletionBySharedAccount(write)
		}
		return plan, err
	case isUnmanaged:
		return e.planUnmanagedWrite(ctx, write), nil
	default:
		return e.planHandWrite(ctx, write)
	}
}

const (
	alwaysPasses = "Status, and the writes of engines and of Kubernetes itself always pass."
	notManaged   = "Neither Argo CD nor Flux manages this object."
)

func (e *evaluation) planUnmanagedWrite(ctx context.Context, w write) Plan {
	windows := e.Windows.Cached(w.Ref, e.Now)
	plan := Plan{NotJudged: notManaged, Windows: windows, Evidence: e.evidenceIn(ctx, w, windows)}
	if w.actor.Kind != actor.Person {
		return plan
	}
	if w.markFault != nil {
		plan.Response.Warnings = append(plan.Response.Warnings, w.markFault.Error())
	}
	asked := w.New.Annotation(v1alpha1.AnnotationBreakGlass)
	if e.reply.Unmanaged = asked != "" && asked != w.Old.Annotation(v1alpha1.AnnotationBreakGlass); e.reply.Unmanaged && !w.isByPlugin() {
		plan.Response.Warnings = append(plan.Response.Warnings, "neither Argo CD nor Flux manages this object, so it needs no window, and none was opened")
	}
	return plan
}
