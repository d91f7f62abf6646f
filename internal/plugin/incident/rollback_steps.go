package incident

import (
	"context"
	"fmt"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/plugin/incident/preview"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/writeback/git"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/protocol"
)

// renderPatience keeps a Git server that hangs from holding up a rollback.
const renderPatience = 20 * time.Second

// workOutSteps renders each app that goes back. The steps name those that it cannot render. Why not is only printed, since it can quote a file.
func (r *RollbackPlan) workOutSteps(ctx context.Context) error {
	workspace, err := git.Open(ctx, git.Options{Progress: r.Progress})
	if err != nil {
		return err
	}
	defer workspace.Close(ctx)
	previewer := preview.Previewer{
		Options: gitedit.Options{Repositories: workspace, Cluster: &session.LiveCluster{Session: r.Session}, Progress: r.Progress}, Mapper: r.Client.RESTMapper(),
	}
	inTime, cancel := context.WithTimeout(ctx, renderPatience)
	defer cancel()

	var (
		all     []v1alpha1.RollbackStep
		unknown []string
	)
	for _, owner := range append([]v1alpha1.OwnerRef{*r.FromGuard.Owner}, r.FromGuard.Pause.Rollback.SharedWith...) {
		app, err := readApp(ctx, previewer, r.FromGuard, owner)
		var found []v1alpha1.RollbackStep
		if err == nil {
			found, err = previewer.Steps(inTime, app, r.asked.DeleteData)
		}
		if err != nil {
			r.Warn("Could not render %s here: %s", owner, workspace.Describe(err.Error()))
			found, unknown = nil, append(unknown, owner.String())
			// Marks come before the rollback there, under a pause that covers no other owner.
			if pinsOnHub(r.FromGuard.Pause) && owner == *r.FromGuard.Owner {
				app = preview.App{Owner: owner, Contents: gitops.Contents{Local: true, Prunes: true, Objects: r.dataMarkedBy(ctx, owner)}}
			}
		}
		if all = append(all, found...); !r.asked.DeleteData && app.Contents.Local && app.Contents.Prunes {
			r.toMark = append(r.toMark, dataToKeep(app, found, err == nil)...)
		}
	}
	if more := r.FromGuard.MoreSharing; more > 0 {
		unknown = append(unknown, fmt.Sprintf("%d more apps", more))
	}
	if r.Steps = rollback.NewPlan(all); len(unknown) > 0 {
		r.Steps.Unknown = "what changes in " + strings.Join(unknown, ", ")
	}
	return ctx.Err()
}

func readApp(ctx context.Context, previewer preview.Previewer, plan *protocol.WindowPlan, owner v1alpha1.OwnerRef) (preview.App, error) {
	switch {
	case plan.Pause.Pin() != nil:
		return previewer.ReadPinned(ctx, owner, plan.Pause.Rollback.Sources[0].URL, plan.Deployed, plan.Pause.Rollback.ID)
	case plan.Recipe == nil || owner != *plan.Owner:
		return preview.App{}, fmt.Errorf("the %s has settings of its own, such as Helm values, so only %s can", owner.Kind, owner.Engine)
	default:
		contents := gitops.Contents{Local: pinsOnHub(plan.Pause), Prunes: plan.Recipe.Prunes}
		return preview.App{Owner: owner, Recipe: *plan.Recipe, Manifest: plan.Recipe.Manifest, Contents: contents}, nil
	}
}
