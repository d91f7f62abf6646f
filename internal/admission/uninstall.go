package admission

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
)

// planUninstall judges the first step of `helm uninstall`, on a release that an owner manages. If only the later steps were
// refused, the release would stay "uninstalling", and the engine could not upgrade it any more. So this step passes only
// if the deletions will, and goes by the namespaces of the release's objects. Its Secret may be in another.
func (e *evaluation) planUninstall(ctx context.Context, w write) (Plan, error) {
	homes := e.homesOfRelease(w)
	windows := e.windowsOver(ctx, w, func(breakglass.View) bool { return w.actor.Kind == actor.Person })
	window := windows.OpenWhere(w.actor.Name, func(record *v1alpha1.BreakGlass) bool {
		return !slices.ContainsFunc(homes, func(home string) bool { return !record.Covers(v1alpha1.ObjectRef{Namespace: home}, w.owner()) })
	})
	w.modeFrom = e.strictestOf(homes)
	j, err := e.judgeWhole(ctx, w, v1alpha1.ClassDeclared, window, homes...)
	if err != nil || e.Policy == nil {
		return Plan{Classes: j.classes}, err
	}
	plan := e.planWhole(j)
	if j.decision.Refused && w.request.Operation == wire.Update {
		// Helm ignores this error, and stops at the deletions that are refused. It prints neither, but does print warnings.
		plan.Response.Warnings = e.wording(j).Denial()
	}
	return plan, nil
}

// homesOfRelease has the empty name for cluster-scoped objects. An owner with no inventory gives only its release's namespace.
func (e *evaluation) homesOfRelease(w write) []string {
	if owner := e.Cluster.Owners.Get(w.management.Owner); owner != nil && len(owner.Reach()) > 0 {
		return owner.Reach()
	}
	for _, source := range w.management.Sources {
		if source.Helm != nil {
			return []string{source.Helm.Namespace}
		}
	}
	return []string{w.Ref.Namespace}
}

// strictestOf picks a namespace in which the guard enforces, if there is one.
func (e *evaluation) strictestOf(namespaces []string) string {
	for _, namespace := range namespaces {
		if mode := e.Cluster.NamespaceMode(namespace); mode == config.ModeEnforce || mode == "" && e.Cluster.Config.Mode == config.ModeEnforce {
			return namespace
		}
	}
	return namespaces[0]
}
