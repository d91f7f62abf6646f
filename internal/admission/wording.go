package admission

import (
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/message"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

func (e *evaluation) wording(j judged) message.Case {
	c := message.Case{
		Facts: j.input, Decision: j.decision, Object: j.Ref, Management: j.management, LooksLikeEngine: e.Directory.LooksLikeEngine(j.actor),
		Changes: j.classes.Changes, Window: j.use.record, Deploys: e.Cluster.SourcesOf(j.Subject),
	}
	if j.uninstalls {
		c.Release, _ = gitops.ReleaseIn(j.Ref, j.Old)
	} else if j.isCreation() {
		c.Release, _ = gitops.ReleaseIn(j.Ref, j.New)
	}
	if j.owner() != nil && len(j.decision.Objections) > 0 {
		_, isServed := e.Cluster.Catalog.Serves(engines.KeyOf(j.management.Owner))
		c.Embedded, c.OwnerKindAbsent = e.embedded(j), !isServed && e.Cluster.Owners.Get(j.management.Owner) == nil
	}
	return c
}

// embedded is empty for a deletion, which is also about what the object holds.
func (e *evaluation) embedded(j judged) (found message.Embedded) {
	embedder, embeds := j.management.Kind.Engine.(gitops.Embedder)
	owner := e.Cluster.Owners.Get(j.management.Owner)
	if !embeds || owner == nil || j.isDeletion() {
		return found
	}
	if found.Field = embedder.FieldThatDeclares(owner, j.Subject); found.Field != "" {
		if parents := e.Cluster.Ancestors(owner); len(parents) > 0 && !engines.KindOf(parents[0].Owner).Generator {
			found.Sources = parents[0].Sources
		}
	}
	return found
}

func (e *evaluation) denial(j judged) string {
	return strings.Join(slices.Concat(e.wording(j).Denial(), j.ruleFaults()), "\n")
}

// warnings are for a write that goes through. recorded are the changes that it makes under a window.
func (e *evaluation) warnings(j judged, recorded []v1alpha1.Change) []string {
	lines := e.wording(j).Warnings()
	if j.actor.Kind != actor.Person {
		return lines
	}
	lines = append(lines, j.windowAdvice(recorded)...)
	owner := j.owner()
	if j.use.scope.record != nil {
		owner = j.use.scope.record.Spec.Owner
	}
	if why := e.Cluster.WhyNotHeld(owner); why != "" && (len(recorded) > 0 || j.use.scope.record != nil) {
		lines, e.reply.CannotHold = append(lines, plain.Line("the window CANNOT hold a fix against self-heal, because "+why)), true
	}
	if j.decision.Mode == config.ModeAudit {
		return lines
	}
	if j.classes.Autoscaler != "" {
		lines = append(lines, fmt.Sprintf("HorizontalPodAutoscaler %s will override this scale", j.classes.Autoscaler))
	}
	if j.classes.Restarts && j.management.RestartAdvice != "" && fields.IsHandTool(j.actor.FieldManager) {
		lines = append(lines, j.management.RestartAdvice)
	}
	return append(lines, j.ruleFaults()...)
}

// windowAdvice tells a responder what the window will and will not do for this write.
func (j judged) windowAdvice(recorded []v1alpha1.Change) []string {
	var lines []string
	if granted := len(j.decision.Objections) == 0 && !j.request.DryRun; granted && j.use.asksForTime() && !j.isByPlugin() {
		lines = append(lines, fmt.Sprintf("break-glass is open until %s, for: %s", timetext.Format(j.use.Until), plain.Line(plain.Shorten(j.use.Result.Reason, 100))))
	}
	if j.decision.UnderWindow && j.isDeletion() && !j.use.paused && j.owner() != nil {
		lines = append(lines, fmt.Sprintf("a deletion is not held: %s will create this object again at its next sync, unless the app is paused", j.management.Owner.Engine))
	}
	if j.decision.UnderWindow && j.isDeletion() && j.use.record.Spec.Target.UID == j.Ref.UID && j.use.record.Spec.Scope == v1alpha1.ScopeObject {
		lines = append(lines, "the window ends with this object, unless you create it again at once with the window's annotations, as `kubectl get -o yaml` gave them")
	}
	if len(recorded) > 0 && !j.isDeletion() && j.management.Recreation == gitops.AlwaysRecreates {
		lines = append(lines, fmt.Sprintf("%s deletes this object to sync it, which would lose the fix. So syncs of this object fail until the window ends, or Git has the fix", j.management.Owner.Engine))
	}
	if at := slices.IndexFunc(recorded, func(change v1alpha1.Change) bool { return change.Irreversible }); at >= 0 {
		lines = append(lines, plain.Line(fmt.Sprintf(
			"this cannot be undone: the API server will not let %s go back. It stays held after the window, and unsettled, until Git has it", recorded[at].Path)))
	}
	ignored := slices.IndexFunc(j.classes.Changes, func(change classify.Change) bool { return change.Class == v1alpha1.ClassIgnored })
	if ignored >= 0 && j.use.facts.Permitted {
		lines = append(lines, plain.Line(fmt.Sprintf("the window does not hold %s, so a sync may reset it: it is ignored, by %s",
			j.input.Changes.Ignored[0].Path, j.classes.Changes[ignored].IgnoredBy)))
	}
	return lines
}

func (j judged) ruleFaults() []string {
	var lines []string
	for _, fault := range j.classes.Faults[:min(len(j.classes.Faults), 3)] {
		lines = append(lines, plain.Line("An ignore rule could not be used: "+fault.Error()))
	}
	return lines
}
