package admission

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
)

// dryRunCounts is how long a dry run shows a hub. It outlasts a hub that is down or suspended over a weekend.
const dryRunCounts = 4 * 24 * time.Hour

// asHubWriter is nil unless someone who is no known engine updates an object as one, for an owner on a hub.
func (e *evaluation) asHubWriter(w write) *v1alpha1.HubWriter {
	// A restore from a backup writes an applier's entry into managedFields too. Only a replacer names no manager in its request.
	isAsEngine := w.request.FieldManager != "" || engines.Role(w.manager) == gitops.Replacer
	if w.stage != Mutate || w.management == nil || w.actor.Kind == actor.Engine || w.actor.UI || w.request.Subresource != "" || !isAsEngine {
		return nil
	}
	return e.writerFor(w, e.Cluster.OwnerOnHub(w.Write, w.manager))
}

// CreatorOnHub is nil unless a create is made for an owner on a hub with no link. It makes no API call.
func CreatorOnHub(request *wire.Request, snapshot Snapshot) *v1alpha1.HubWriter {
	// `flux diff` sends a dry run for each new object, and a dry run leaves nothing to lose.
	if request.Operation != wire.Create || request.DryRun {
		return nil
	}
	e := &evaluation{Snapshot: snapshot}
	w := e.readCreation(request)
	// A restore from a backup can keep an engine's entry in managedFields, beside one of its own.
	if w.actor.Kind == actor.System || request.FieldManager == "" && len(w.New.Managers()) != 1 {
		return nil
	}
	isEngine := w.actor.Kind == actor.Engine || e.isImpersonated(w)
	owner := e.Cluster.CreatedForHub(w.Write, w.manager, isEngine)
	// A pod is in this cluster, so it takes a mark to show that it works for a hub.
	if owner == nil && !isEngine && w.actor.Pod().Name == "" {
		owner = e.Cluster.UnnamedCreator(w.Write)
	}
	writer := e.writerFor(w, owner)
	if writer != nil {
		writer.MayBeLinked = e.Cluster.MayBeLinked(*writer)
	}
	return writer
}

func (e *evaluation) writerFor(w write, owner *v1alpha1.OwnerRef) *v1alpha1.HubWriter {
	if owner == nil {
		return nil
	}
	writer := &v1alpha1.HubWriter{User: actor.EverySession(w.actor.Name), Namespace: w.Ref.HomeNamespace(), Object: w.Ref, Owner: *owner}
	if w.request.DryRun {
		writer.Until = new(metav1.NewTime(e.Now.Add(dryRunCounts)))
	}
	return writer
}
