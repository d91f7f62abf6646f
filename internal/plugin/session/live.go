package session

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
)

// LiveCluster is what rendering a chart or an overlay needs to know of the cluster.
type LiveCluster struct {
	*Session

	kubeVersion string
	apiVersions []string
}

// Get reads an object in the version that the API server prefers.
func (c *LiveCluster) Get(ctx context.Context, object v1alpha1.ObjectRef) (map[string]any, error) {
	mapping, err := c.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: object.Group, Kind: object.Kind})
	if err != nil {
		return nil, err
	}
	object.Version = mapping.GroupVersionKind.Version
	live, err := byref.Get(ctx, c.Client, object)
	if err != nil {
		return nil, err
	}
	return live.Object, nil
}

// Capabilities leaves to Helm's defaults what the cluster does not say.
func (c *LiveCluster) Capabilities() (string, []string) {
	discovery, err := c.Flags.ToDiscoveryClient()
	if err != nil || c.apiVersions != nil {
		return c.kubeVersion, c.apiVersions
	}
	if version, err := discovery.ServerVersion(); err == nil {
		c.kubeVersion = version.GitVersion
	}
	_, groups, _ := discovery.ServerGroupsAndResources() // A group that is down is left out.
	for _, group := range groups {
		c.apiVersions = append(c.apiVersions, group.GroupVersion)
		for _, resource := range group.APIResources {
			c.apiVersions = append(c.apiVersions, group.GroupVersion+"/"+resource.Kind)
		}
	}
	slices.Sort(c.apiVersions)
	c.apiVersions = slices.Compact(c.apiVersions)
	return c.kubeVersion, c.apiVersions
}

// List reads the objects of a kind that have some labels, in one namespace or, with none, in all.
func (c *LiveCluster) List(ctx context.Context, kind v1alpha1.ObjectRef, labels map[string]string) (objects []map[string]any, err error) {
	mapping, err := c.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: kind.Group, Kind: kind.Kind})
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(kind.Kind + "List"))
	err = c.Client.List(ctx, list, client.InNamespace(kind.Namespace), client.MatchingLabels(labels))
	for _, item := range list.Items {
		objects = append(objects, item.Object)
	}
	return objects, err
}
