package admission

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/protocol"
)

var errStillSyncing = errors.New("has a sync that is still running")

// causes are what the plugin acts on in a denial.
func (j judged) causes() (causes []metav1.CauseType) {
	if slices.Contains(j.decision.Objections, policy.WindowPermission) {
		causes = append(causes, protocol.NoResponder)
	}
	if errors.Is(j.use.Problem, errStillSyncing) || errors.Is(j.use.Problem, annotation.ErrUnstamped) {
		causes = append(causes, protocol.TryAgain)
	}
	if errors.Is(j.use.Problem, ownership.ErrUnlinked) {
		causes = append(causes, protocol.Unlinked)
	}
	return causes
}

// replyTo answers what the plugin asks in a dry run.
func (e *evaluation) replyTo(j judged) {
	objects, asked := len(j.decision.Objections) > 0, j.request.FieldManager
	e.reply.Objects = objects && j.decision.Mode != config.ModeAudit || j.decision.Verdict == v1alpha1.VerdictEmergency
	switch scope := j.use.scope; {
	case !j.request.DryRun:
	case asked == protocol.AsksForOrigin && j.management != nil && j.management.Relation == ownership.Managed:
		ancestors, neighbours := e.Cluster.Relatives(j.management.Owner, j.Ref)
		e.reply.Origin = &protocol.Origin{
			Owner: j.management.Owner, Sources: j.management.Sources, IsUnseen: j.management.IsUnseen, Ancestors: origins(ancestors), Neighbours: origins(neighbours),
		}
	case asked != protocol.AsksForPlan || !j.use.asksForTime():
	case objects:
		e.reply.Plan = &protocol.WindowPlan{Refusal: &protocol.RefusalError{Message: e.denial(j), Causes: j.causes()}}
	default:
		e.reply.Plan = &protocol.WindowPlan{
			Owner: scope.record.Spec.Owner, Caveat: scope.caveat, Deployed: scope.deployed, Recipe: scope.recipe, Outlook: protocol.OutlookOf(scope.outlook),
		}
		e.reply.Plan.SetPause(scope.pause)
	}
}

func origins(relatives []v1alpha1.Relative) (origins []protocol.Origin) {
	for _, relative := range relatives {
		origins = append(origins, protocol.Origin{Owner: relative.Owner, Sources: relative.Sources})
	}
	return origins
}
