package ownership

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Replicas is where the built-in kinds, and most custom ones, keep their replica count.
var Replicas = fields.Of("spec", "replicas")

var builtInScalable = map[schema.GroupResource]string{
	{Group: "apps", Resource: "deployments"}:  "Deployment",
	{Group: "apps", Resource: "replicasets"}:  "ReplicaSet",
	{Group: "apps", Resource: "statefulsets"}: "StatefulSet",
	{Resource: "replicationcontrollers"}:      "ReplicationController",
}

// Scaled is a write through the scale subresource, restated as a write to its parent.
type Scaled struct {
	gitops.Write

	Replicas fields.Path
	// Unreadable says why the parent is only a stand-in, with no marks and no other fields.
	Unreadable error
}

// ScaleParent reads the parent of a Scale. The reference has the parent's resource, but not yet its kind.
func (c Cluster) ScaleParent(ctx context.Context, ref v1alpha1.ObjectRef, from, to int64) (Scaled, error) {
	scaled := Scaled{Replicas: Replicas}
	resource := schema.GroupVersionResource{Group: ref.Group, Version: ref.Version, Resource: ref.Resource}
	if ref.Kind = builtInScalable[resource.GroupResource()]; ref.Kind == "" {
		var err error
		if ref.Kind, scaled.Replicas, err = c.customScale(ctx, resource); err != nil {
			return scaled, err
		}
	}
	scaled.Ref = ref

	parent := map[string]any{"metadata": map[string]any{"name": ref.Name, "namespace": ref.Namespace, "uid": string(ref.UID)}}
	live, err := c.Reader.Read(ctx, resource, ref.Namespace, ref.Name)
	if scaled.Unreadable = err; err == nil {
		parent, scaled.Ref.Kind = live.Unstructured(), live.Get("kind").Text()
	}
	// A custom resource with no replica field is shown as having zero.
	if _, set := scaled.Replicas.Get(parent); set || from != 0 || scaled.Unreadable != nil {
		scaled.Replicas.Set(parent, from, 0)
	}
	if scaled.Old, err = fields.ObjectFrom(parent); err != nil {
		return scaled, err
	}
	scaled.Replicas.Set(parent, to, 0)
	scaled.New, err = fields.ObjectFrom(parent)
	return scaled, err
}

// ReplicasOf is the replica field of any kind. It costs a read only for a custom kind that an HPA targets.
func (c Cluster) ReplicasOf(ctx context.Context, ref v1alpha1.ObjectRef) fields.Path {
	resource := schema.GroupVersionResource{Group: ref.Group, Version: ref.Version, Resource: ref.Resource}
	if builtInScalable[resource.GroupResource()] != "" || c.Autoscaler(ctx, ref).Name == "" {
		return Replicas
	}
	if _, path, err := c.customScale(ctx, resource); err == nil {
		return path
	}
	return Replicas
}

func (c Cluster) customScale(ctx context.Context, resource schema.GroupVersionResource) (kind string, replicas fields.Path, err error) {
	crds := schema.GroupVersionResource{Group: catalog.CRDs.Group, Version: "v1", Resource: catalog.CRDs.Resource}
	crd, err := c.Reader.Read(ctx, crds, "", resource.GroupResource().String())
	if apierrors.IsNotFound(err) {
		// An aggregated API, such as OpenShift's. The parent says what kind it is, if it can be read.
		return "", Replicas, nil
	}
	if err != nil {
		return "", nil, fmt.Errorf("reading the definition of %s: %w", resource.GroupResource(), err)
	}
	replicas = Replicas
	for version := range crd.Get("spec", "versions").Items() {
		if path := version.Get("subresources", "scale", "specReplicasPath").Text(); path != "" && version.Get("name").Text() == resource.Version {
			replicas = fields.Of(strings.Split(strings.TrimPrefix(path, "."), ".")...)
		}
	}
	return crd.Get("spec", "names", "kind").Text(), replicas, nil
}
