package admission

import (
	"context"
	"errors"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
)

// How long the guard looks for what a deletion takes with it. Each is within one webhook's timeout.
const (
	searchBeforeFailingOpen = 1500 * time.Millisecond
	searchBeforeRefusing    = 3500 * time.Millisecond
)

// resolveDeletion guards a Namespace or a CRD whose contents could not be checked as if they were managed.
func (e *evaluation) resolveDeletion(ctx context.Context, known ownership.Cluster, w write) (*ownership.Management, error) {
	if e.project != nil {
		return e.project, nil
	}
	ctx, cancel := context.WithTimeout(ctx, e.timeToSearch(w))
	defer cancel()
	management, err := known.ResolveDeletion(ctx, w.Subject)
	if unchecked, isUnchecked := errors.AsType[*ownership.UncheckedError](err); isUnchecked {
		return unchecked.Management(), nil
	}
	return management, err
}

// timeToSearch is short where the mutating webhook must answer: it has the last word, or a window's record to write.
func (e *evaluation) timeToSearch(w write) time.Duration {
	if w.stage == Mutate && (!e.isValidated(w, e.Cluster.Config.Mode) || annotation.Of(w.Old).Unexpired(e.Now)) {
		return searchBeforeFailingOpen
	}
	return searchBeforeRefusing
}

// withProjectAsNamespace turns the deletion of an OpenShift Project into that of its Namespace. OpenShift goes on to delete the
// Namespace under its own name, so only this request shows who asked. A Project whose Namespace nobody guards is judged as itself.
func (e *evaluation) withProjectAsNamespace(ctx context.Context, stage Stage, request *wire.Request) *wire.Request {
	if request.Operation != wire.Delete || !filter.IsProject(request.Object) {
		return request
	}
	// A Project has its Namespace's metadata, which will do if that cannot be read.
	namespace := gitops.Subject{
		Ref: v1alpha1.ObjectRef{Version: "v1", Kind: "Namespace", Resource: "namespaces", Name: request.Object.Name, UID: request.Object.UID},
		Old: request.Old,
	}
	reading, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	if ref, live, err := e.Cluster.ReadByKey(reading, catalog.KeyOf(namespace.Ref)); err == nil {
		namespace = gitops.Subject{Ref: ref, Old: live}
	}
	same := *request
	same.Object, same.Old = namespace.Ref, namespace.Old
	management, _ := e.resolveDeletion(ctx, e.Cluster, write{Write: gitops.Write{Subject: namespace}, request: &same, stage: stage})
	if management == nil || management.Relation == ownership.Orphan {
		return request
	}
	e.project = management
	return &same
}
