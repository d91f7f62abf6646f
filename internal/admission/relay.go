package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
)

// withRelayedPause is withPause on a spoke. Admission never crosses the link, so it plans from the mirror. What only the hub
// knows, such as a sync that runs or a freeze, comes back as the hub's refusal.
func (e *evaluation) withRelayedPause(ctx context.Context, w write, windows breakglass.View, s scope, owner *gitops.Owner, options annotation.Options) (scope, error) {
	reflection, err := e.Cluster.Reflection(ctx, owner)
	if err != nil {
		return s, err
	}
	if s.pause == nil {
		s.pause = &v1alpha1.Pause{Object: engines.ObjectOf(owner.Ref)}
	}
	if s.pause.Relay == nil || s.record.RelayPhase().IsOver() {
		s.pause.Relay = &v1alpha1.Relay{Hub: e.Cluster.HubOf(owner).Name, Mirror: owner.Mirrored.Name, ID: strconv.FormatInt(e.Now.UnixNano(), 36)}
	}
	pauser, hub := owner.Kind.Pauser, e.Cluster.OnHubOf(owner).View
	s.outlook = pauser.Foresee(hub, gitops.Intent{Owner: reflection, RollsBack: options.Rollback, Now: e.Now})
	if !options.Rollback {
		return s, nil
	}
	plan, err := pauser.PlanRollback(hub, reflection, options.RollbackTo, windows.PastOf(owner.Ref))
	if pinner, pins := pauser.(gitops.Pinner); pins && err == nil {
		plan = withPinnedSource(plan, pinner, reflection, owner.Mirrored.Spec.Sources)
	}
	if err == nil && plan.NeverRan {
		err = fmt.Errorf("its history lacks %s, and a hub takes a spoke back only to what ran there", plan.ID)
	}
	if err == nil {
		s, err = e.withRollback(ctx, w, windows, s, plan, options)
	}
	if err != nil {
		return s, fmt.Errorf("%s is not rolled back, because %w", owner.Ref, err)
	}
	return s, nil
}

// withPinnedSource adds what a responder would read from the owner and its source, if those were here.
func withPinnedSource(plan gitops.RollbackPlan, pinner gitops.Pinner, reflection *fields.Object, sources []v1alpha1.Source) gitops.RollbackPlan {
	if len(sources) == 0 {
		return plan
	}
	source, step := sources[0], &plan.Sources[0]
	step.URL = source.URL
	spec := reflection.Get("spec")
	isMissing := func(setting string) bool { return setting != "" && spec.Get(setting) == nil }
	if slices.ContainsFunc(strings.Split(source.Overrides, ","), isMissing) || source.Helm != nil && len(source.Helm.InlineKeys)+len(source.Helm.ValuesFrom) > 0 {
		return plan
	}
	plan.Recipe = new(pinner.Recipe(reflection, nil, step.URL, step.From, step.To))
	plan.Recipe.Manifest = gitops.Pick(reflection.Value, "kind", "metadata", "spec")
	return plan
}

// relayedBy is nil unless the write is the link's, on a hub, and asks for a window on a spoke's behalf.
func (e *evaluation) relayedBy(w write) *v1alpha1.Relayed {
	var relayed v1alpha1.Relayed
	if !e.Filter.IsLink(w.actor.User) || json.Unmarshal([]byte(w.New.Get("data", v1alpha1.KeyRelayed).Text()), &relayed) != nil {
		return nil
	}
	return &relayed
}

// relayedRecord is the record of such a window. The link names its owner in full, and that deploys to no namespace here.
func relayedRecord(w write, app annotation.App, relayed *v1alpha1.Relayed) (*v1alpha1.BreakGlass, error) {
	for _, kind := range engines.OwnerKinds {
		if owner := (v1alpha1.OwnerRef{Engine: kind.Engine.Name(), Kind: kind.Kind, Namespace: app.Namespace, Name: app.Name}); app.Is(&owner) {
			record := breakglass.New(v1alpha1.ScopeOwner, w.Ref, &owner, w.resourceVersion())
			record.Labels = map[string]string{v1alpha1.LabelRelay: w.Ref.Name}
			record.Spec.Relayed = &v1alpha1.Relayed{Spoke: relayed.Spoke, Window: relayed.Window, By: relayed.By}
			return record, nil
		}
	}
	return nil, fmt.Errorf("%s is of no kind that this guard knows", app)
}
