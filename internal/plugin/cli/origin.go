package cli

import (
	"context"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/message"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// originListener keeps the guard's answer to a dry run, and drops its other warnings.
type originListener struct {
	origin   *message.Origin
	answered bool
}

func (l *originListener) HandleWarningHeader(_ int, _, text string) {
	if origin, ok := message.ParseOrigin(text); ok {
		l.origin = &origin
	}
	l.answered = l.answered || l.origin != nil || text == message.NoOrigin
}

// dryRunner is a client whose writes change nothing, and are answered with the object's origin.
func (r *responder) dryRunner() (client.Client, *originListener, error) {
	config, err := r.restConfig()
	if err != nil {
		return nil, nil, err
	}
	listener := &originListener{}
	config = rest.CopyConfig(config)
	config.WarningHandler, config.WarningHandlerWithContext = listener, nil
	cluster, err := client.New(config, client.Options{Mapper: r.cluster.RESTMapper()})
	if err != nil {
		return nil, nil, err
	}
	return client.NewDryRunClient(client.WithFieldOwner(cluster, message.OriginFieldManager)), listener, nil
}

// askForOrigin makes a dry run that the guard answers. Someone who may only read is refused.
func askForOrigin(ctx context.Context, dryRunner client.Client, object v1alpha1.ObjectRef) (*unstructured.Unstructured, error) {
	probe := &unstructured.Unstructured{}
	probe.SetGroupVersionKind(schema.GroupVersionKind{Group: object.Group, Version: object.Version, Kind: object.Kind})
	probe.SetNamespace(object.Namespace)
	probe.SetName(object.Name)
	// A write that changes nothing is not judged.
	return probe, dryRunner.Patch(ctx, probe, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"annotations":{"kubectl-gitonly":"dry run"}}}`)))
}

// originOf asks the guard who manages an object, or else works it out from what the user may read.
// It returns nil for an object that no engine manages, and no sources if the user may not see them.
func (r *responder) originOf(ctx context.Context, object v1alpha1.ObjectRef) (*message.Origin, error) {
	dryRunner, listener, err := r.dryRunner()
	if err != nil {
		return nil, err
	}
	if _, _ = askForOrigin(ctx, dryRunner, object); listener.origin != nil {
		return listener.origin, nil
	}

	config, err := r.restConfig()
	if err != nil {
		return nil, err
	}
	source, err := catalog.NewSource(config)
	if err != nil {
		return nil, err
	}
	e, err := explain.Object(ctx, r.cluster, source, object)
	if err != nil || e.Standing != ownership.Managed {
		return nil, err
	}
	return &message.Origin{Owner: *e.Owner, Sources: e.Sources}, nil
}

func (r *responder) finder() (*handmade.Finder, error) {
	discovery, err := r.flags.ToDiscoveryClient()
	return &handmade.Finder{Cluster: r.cluster, Discovery: discovery}, err
}

// originIn finds the app that a new object in a namespace belongs to: the one that is named, or else the only one there.
func (r *responder) originIn(ctx context.Context, finder *handmade.Finder, namespace string, app annotation.App) (*message.Origin, error) {
	objects, err := finder.In(ctx, namespace)
	if err != nil {
		return nil, err
	}
	var names []string
	var sample v1alpha1.ObjectRef
	for _, object := range objects {
		if object.Owner != nil && (app.Name == "" || app.Name == object.Owner.Name) && !slices.Contains(names, object.Owner.Name) {
			names, sample = append(names, object.Owner.Name), object.Ref
		}
	}
	switch {
	case len(names) > 1:
		return nil, fmt.Errorf("it could belong to any of the apps %q; name one with --app", names)
	case len(names) == 1:
		if origin, err := r.originOf(ctx, sample); origin != nil || err != nil {
			return origin, err
		}
	}
	return nil, fmt.Errorf("no app was found in namespace %s for it to belong to", namespace)
}

// whoAmI is empty if the cluster does not say.
func (r *responder) whoAmI(ctx context.Context) string {
	review := &authenticationv1.SelfSubjectReview{}
	_ = r.cluster.Create(ctx, review)
	return review.Status.UserInfo.Username
}

// clusterView implements gitedit.Cluster.
type clusterView struct {
	*responder
	kubeVersion string
	apiVersions []string
}

func (c *clusterView) Get(ctx context.Context, object v1alpha1.ObjectRef) (map[string]any, error) {
	mapping, err := c.cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: object.Group, Kind: object.Kind})
	if err != nil {
		return nil, err
	}
	object.Version = mapping.GroupVersionKind.Version
	live, err := windows.Get(ctx, c.cluster, object)
	if err != nil {
		return nil, err
	}
	return live.Object, nil
}

// Capabilities leaves to Helm's defaults what the cluster does not say.
func (c *clusterView) Capabilities() (string, []string) {
	discovery, err := c.flags.ToDiscoveryClient()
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
