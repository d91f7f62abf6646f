package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/flux"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/incident/preview"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/writeback/git"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
)

// renderPatience keeps a Git server that hangs from holding up a rollback.
const renderPatience = 20 * time.Second

// shownPlan is what a rollback will do, as far as the plugin can tell.
type shownPlan struct {
	*v1alpha1.RollbackPlan

	// toMark are the objects that Flux must be told not to prune.
	toMark []keptObject
}

type keptObject struct {
	object v1alpha1.ObjectRef
	owner  v1alpha1.OwnerRef
	// isDropped is set if the earlier revision is known to lack the object.
	isDropped bool
}

// workOut renders each app that goes back. The plan names those that it cannot render. Why not is only printed, since it can quote a file.
func (o *rollbackOptions) workOut(ctx context.Context, answer *rehearsal) (plan shownPlan, err error) {
	steps := newProgress(o.ErrOut)
	defer steps.clear()
	workspace, err := git.Open(ctx, git.Options{Progress: steps.step})
	if err != nil {
		return plan, err
	}
	defer workspace.Close(ctx)
	previewer := preview.Previewer{
		Options: gitedit.Options{Repositories: workspace, Cluster: &clusterView{responder: &o.responder}, Progress: steps.step}, Mapper: o.cluster.RESTMapper(),
	}
	inTime, cancel := context.WithTimeout(ctx, renderPatience)
	defer cancel()

	var (
		all     []v1alpha1.RollbackStep
		unknown []string
	)
	for _, owner := range append([]v1alpha1.OwnerRef{*answer.Owner}, answer.Pause.Rollback.SharedWith...) {
		app, err := readApp(ctx, previewer, answer, owner)
		var found []v1alpha1.RollbackStep
		if err == nil {
			found, err = previewer.Steps(inTime, app, o.deleteData)
		}
		if err != nil {
			steps.clear()
			o.note("Could not render %s here: %s", owner, workspace.Describe(err.Error()))
			found, unknown = nil, append(unknown, owner.String())
		}
		if all = append(all, found...); !o.deleteData && app.Contents.Local && app.Contents.Prunes {
			plan.toMark = append(plan.toMark, dataToKeep(app, found, err == nil)...)
		}
	}
	if answer.MoreSharing > 0 {
		unknown = append(unknown, fmt.Sprintf("%d more apps", answer.MoreSharing))
	}
	if plan.RollbackPlan = rollback.NewPlan(all); len(unknown) > 0 {
		plan.Unknown = "what changes in " + strings.Join(unknown, ", ")
	}
	return plan, ctx.Err()
}

func readApp(ctx context.Context, previewer preview.Previewer, answer *rehearsal, owner v1alpha1.OwnerRef) (preview.App, error) {
	switch {
	case answer.Pause.Pin() != nil:
		return previewer.ReadFlux(ctx, owner, answer.Pause.Rollback.Sources[0].URL, answer.Deployed, answer.Pause.Rollback.ID)
	case answer.Recipe == nil:
		return preview.App{}, errors.New("the Application has settings of its own, such as Helm values, so only Argo CD can")
	default:
		return preview.App{Owner: owner, Recipe: *answer.Recipe}, nil
	}
}

// dataToKeep is all of an app's data, unless the steps are known.
func dataToKeep(app preview.App, steps []v1alpha1.RollbackStep, areKnown bool) (kept []keptObject) {
	for _, step := range steps {
		if step.Action == v1alpha1.ActionKeep && step.Data {
			kept = append(kept, keptObject{step.Object, app.Owner, true})
		}
	}
	for _, object := range app.Contents.Objects {
		if !areKnown && rollback.MayHoldData(object) {
			kept = append(kept, keptObject{object, app.Owner, false})
		}
	}
	return kept
}

// rightsToMark are those without which the rollback would fail halfway. A Kustomization goes on when a deletion is refused, but Helm does not.
func (p shownPlan) rightsToMark() (rights []right) {
	for _, kept := range p.toMark {
		if kept.isDropped && kept.owner.Kind == "HelmRelease" {
			rights = append(rights, toEdit(kept.object))
		}
	}
	return rights
}

// mark tells Flux not to prune the data, and returns the objects that it has marked. The rollback's limit keeps
// any other from being deleted, but Flux then reports a failure.
func (o *rollbackOptions) mark(ctx context.Context, objects []keptObject) (marked []keptObject) {
	for _, kept := range objects {
		stored, err := (&clusterView{responder: &o.responder}).Get(ctx, kept.object)
		if err != nil {
			continue
		}
		live, err := fields.ObjectFrom(stored)
		key, value := flux.Engine{}.KeepMark(kept.owner)
		if err != nil || live.Annotation(key) != "" || !rollback.HoldsData(kept.object, live) {
			continue
		}
		apiVersion := live.Get("apiVersion").Text()
		if kept.object.Version = apiVersion[strings.Index(apiVersion, "/")+1:]; o.setMark(ctx, kept, fmt.Sprintf("%q", value)) == nil {
			marked = append(marked, kept)
		}
	}
	return marked
}

// unmark is for an owner that is suspended, and has dropped from its inventory what it was to prune. Others may still be at work.
func (o *rollbackOptions) unmark(ctx context.Context, owner v1alpha1.OwnerRef, marked []keptObject) (left []keptObject) {
	return slices.DeleteFunc(marked, func(kept keptObject) bool { return kept.owner == owner && o.setMark(ctx, kept, "null") == nil })
}

func (o *rollbackOptions) setMark(ctx context.Context, kept keptObject, value string) error {
	key, _ := flux.Engine{}.KeepMark(kept.owner)
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, key, value)
	return o.cluster.Patch(ctx, windows.Stub(kept.object), client.RawPatch(types.MergePatchType, patch), client.FieldOwner(gitops.KeepMarkManager))
}

func (o *rollbackOptions) tellOfMarks(left []keptObject) {
	for _, kept := range left {
		key, _ := flux.Engine{}.KeepMark(kept.owner)
		o.say("%s still has the annotation %s, which keeps Flux from deleting it. To take that off when the rollback is over:", kept.object, key)
		o.say("  %s", o.kubectl(kept.object.Namespace, "annotate", windows.TypeAndName(kept.object), key+"-"))
	}
}
