package admission

import (
	"context"
	"errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
)

// withProjectAsNamespace turns the deletion of an OpenShift Project into that of its Namespace. OpenShift goes on to delete the
// Namespace under its own name, so only this request shows who asked. A Project whose Namespace nobody guards is judged as itself.
func (e *evaluation) withProjectAsNamespace(ctx context.Context, request *wire.Request) *wire.Request {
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
	management, err := e.Cluster.ResolveDeletion(ctx, namespace)
	if !errors.Is(err, ownership.ErrContentsUnknown) && (management == nil || management.Relation == ownership.Orphan) {
		return request
	}
	same := *request
	same.Object, same.Old = namespace.Ref, namespace.Old
	return &same
}
