package admission

import (
	"context"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/protocol"
)

// write says who changes what. It is passed by value, and nothing changes it once it has been read.
type write struct {
	// Write has the request's objects or, for a scale, the same write to its parent.
	gitops.Write

	request *wire.Request
	stage   Stage

	changes []fields.Change
	// replicas is the field that a scale writes. parentUnknown is set if the scale's parent could not be read.
	replicas      fields.Path
	parentUnknown bool

	actor      actor.Actor
	manager    string
	management *ownership.Management
	// markFault says why an object that looks managed is not.
	markFault error
	// uninstalls is set if the write removes a Helm release. management is then that release's.
	uninstalls bool
	// modeFrom is the namespace whose mode applies. It is empty for a cluster-scoped object.
	modeFrom string
}

// readWrite reports false for a request that passes whatever the object is.
func (e *evaluation) readWrite(ctx context.Context, stage Stage, request *wire.Request) (w write, needsPlan bool, err error) {
	w = write{request: request, stage: stage, actor: e.Directory.Identify(request.User, request.FieldManager, "")}
	isEngine := w.actor.Kind == actor.Engine
	if !request.Judged() || w.actor.Kind == actor.System || isEngine && request.Subresource != "" {
		return w, false, nil
	}
	if w, err = e.withChanges(ctx, w); err != nil || request.Subresource != "" && len(w.changes) == 0 {
		return w, false, err
	}

	known := e.Cluster
	if isEngine {
		known = known.Cached() // An engine's write passes, orphan or not.
	}
	if w.isDeletion() {
		if w.management, w.markFault = e.resolveDeletion(ctx, known, w); w.isUnchecked() && ctx.Err() != nil {
			return w, false, ctx.Err() // The API server has stopped waiting, so no verdict of this stage counts.
		}
	} else {
		w.management, w.markFault = known.Resolve(ctx, w.Subject)
	}
	if w.management == nil && !isEngine && gitops.RemovesRelease(w.Write) {
		w.management = known.ResolveRelease(w.Subject)
		w.uninstalls = w.management != nil
	}
	w.User, w.manager, w.modeFrom = request.User.Name, managerOf(request), w.Ref.HomeNamespace()
	if w.actor = e.identify(ctx, w); w.actor.Kind == actor.Engine && w.isUnchecked() {
		w.management = nil
	}
	if w.actor.Kind == actor.Engine && request.Subresource != "" {
		return w, false, nil
	}
	w.changes = e.ownChanges(w)
	return w, true, nil
}

func (e *evaluation) withChanges(ctx context.Context, w write) (write, error) {
	request := w.request
	w.Write = gitops.Write{Subject: gitops.Subject{Ref: request.Object, Old: request.Old}, New: request.New}
	switch {
	case w.isDeletion():
		w.New, w.changes = fields.NewObject(nil), []fields.Change{{}}
		return w, nil
	case request.Subresource == "scale":
		from, to := replicasIn(request.Old), replicasIn(request.New)
		if from == to {
			return w, nil
		}
		scaled, err := e.Cluster.ScaleParent(ctx, request.Object, from, to)
		if err != nil {
			return w, err
		}
		// Forbidden is the usual answer for a group that the chart's values do not name.
		if !apierrors.IsForbidden(scaled.Unreadable) && !apierrors.IsNotFound(scaled.Unreadable) {
			e.fault(faultLookup, scaled.Unreadable)
		}
		w.Write, w.replicas, w.parentUnknown = scaled.Write, scaled.Replicas, scaled.Unreadable != nil
	}
	w.changes = w.diff()
	return w, nil
}

// replicasIn reads a Scale, which leaves zero out.
func replicasIn(scale *fields.Object) int64 {
	replicas, _ := strconv.ParseInt(scale.Get("spec", "replicas").Raw(), 10, 64)
	return replicas
}

func (w write) diff() []fields.Change {
	changes := fields.Diff(w.Old, w.New)
	if w.request.Subresource != "status" {
		return changes
	}
	// The API server drops the rest, but only after the mutating stage.
	changes = slices.DeleteFunc(changes, func(change fields.Change) bool { return !change.Path.Under("metadata") })
	if classify.OnlyBookkeeping(changes) && annotation.Of(w.Old) == annotation.Of(w.New) {
		return nil
	}
	return changes
}

// isByPlugin is true of a write whose author reads a Reply, and puts some warnings in its own words.
func (w write) isByPlugin() bool { return protocol.IsPlugin(w.request.FieldManager) }

func (w write) isDeletion() bool { return w.request.Operation == wire.Delete }

// isUnchecked is true of the deletion of a container whose contents are not known. It has no owner.
func (w write) isUnchecked() bool { return w.management != nil && w.management.Unchecked != "" }

func (w write) isCreation() bool { return w.request.Operation == wire.Create }

// resourceVersion is the version that the write is based on.
func (w write) resourceVersion() string {
	return w.request.Old.Get("metadata", "resourceVersion").Text()
}

// onlyReplicasKnown is true of a scale whose parent could not be read at the version that is scaled.
func (w write) onlyReplicasKnown() bool {
	return w.parentUnknown || w.Old.Get("metadata", "resourceVersion").Text() != w.resourceVersion()
}

func (w write) owner() *v1alpha1.OwnerRef {
	if w.management == nil || w.isUnchecked() {
		return nil
	}
	return &w.management.Owner
}

// admitted describes the write to the windows that watch its object.
func (w write) admitted() breakglass.Write {
	admitted := breakglass.Write{Object: w.Ref, ResourceVersion: w.resourceVersion(), DryRun: w.request.DryRun, Partial: w.onlyReplicasKnown()}
	switch w.actor.Kind {
	case actor.Engine:
		admitted.By = breakglass.Engine
	case actor.Person:
		admitted.By = breakglass.Person
	default:
		admitted.By = breakglass.Controller
	}
	if w.management != nil {
		admitted.Revision = w.management.Revision
	}
	return admitted
}
