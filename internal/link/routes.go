package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
)

// labelKubeconfig marks a Secret, in the link's own namespace, that takes the place of an engine's credentials. Its entry "for" names
// the engine's Secret or ConfigMap as NAMESPACE/NAME. Only an admin writes there, so its "kubeconfig" may run a program.
const labelKubeconfig = v1alpha1.Group + "/link-kubeconfig"

// route is a gitops.Route, and where it was read.
type route struct {
	gitops.Route

	// version changes with the credentials.
	version string
}

// routes are the ways to the spokes. They are not safe for concurrent use.
type routes struct {
	*Link

	known    map[v1alpha1.SpokeSpec]route
	clusters gitops.Clusters
	// standIns are the admin's kubeconfigs, by what they are for.
	standIns map[string]*corev1.Secret
}

func routerOf(name string) gitops.Router {
	for _, engine := range engines.All {
		if router, routes := engine.(gitops.Router); routes && engine.Name() == name {
			return router
		}
	}
	return nil
}

// read leaves the routes as they were if a list fails. named are those that owners name, or have named.
func (r *routes) read(ctx context.Context, settings *config.Config, named []v1alpha1.SpokeSpec) error {
	next := &routes{Link: r.Link, known: map[v1alpha1.SpokeSpec]route{}, clusters: gitops.Clusters{}, standIns: map[string]*corev1.Secret{}}
	var own corev1.SecretList
	if err := r.hub.List(ctx, &own, client.InNamespace(r.Namespace), client.HasLabels{labelKubeconfig}); err != nil {
		return fmt.Errorf("listing the link's own kubeconfigs: %w", err)
	}
	for i := range own.Items {
		next.standIns[strings.TrimSpace(string(own.Items[i].Data["for"]))] = &own.Items[i]
	}
	for _, engine := range engines.All {
		for _, namespace := range *engine.Namespaces(settings) {
			if err := next.list(ctx, engine.Name(), namespace); err != nil {
				return err
			}
		}
	}
	for _, spec := range named {
		// Any tenant can name a Secret, so one that cannot be read stops no other route.
		if err := next.get(ctx, spec); err != nil {
			if before, wasKnown := r.known[spec]; wasKnown {
				next.known[spec] = before
			} else {
				next.add(spec, gitops.Route{Fault: err}, nil)
			}
		}
	}
	*r = *next
	return nil
}

// list adds the clusters that an engine's Secrets describe.
func (r *routes) list(ctx context.Context, engine, namespace string) error {
	router := routerOf(engine)
	if router == nil || router.ClusterSecrets() == "" {
		return nil
	}
	selector, err := labels.Parse(router.ClusterSecrets())
	var secrets corev1.SecretList
	if err == nil {
		err = r.hub.List(ctx, &secrets, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
	}
	// The value link.secretNamespaces may leave out a namespace in which an engine only usually runs.
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("listing the clusters of %s in %s: %w", engine, namespace, err)
	}
	for i := range secrets.Items {
		secret := &secrets.Items[i]
		spec := v1alpha1.SpokeSpec{Engine: engine, Namespace: namespace, Secret: secret.Name}
		found := r.add(spec, router.Route(secret.Data, ""), secret.Data)
		r.clusters.Add(spec, found.Name, found.Server)
	}
	return nil
}

// get adds a route that an owner names, unless that is known or its Secret is gone.
func (r *routes) get(ctx context.Context, spec v1alpha1.SpokeSpec) error {
	router := routerOf(spec.Engine)
	if _, isKnown := r.known[spec]; isKnown || router == nil || router.ClusterSecrets() != "" {
		return nil
	}
	if spec.Secret == "" {
		r.add(spec, gitops.Route{Fault: gitops.ErrNeedsHelper}, nil)
		return nil
	}
	var secret corev1.Secret
	switch err := r.hub.Get(ctx, client.ObjectKey{Namespace: spec.Namespace, Name: spec.Secret}, &secret); {
	case err == nil:
		r.add(spec, router.Route(secret.Data, spec.Key), secret.Data)
	case apierrors.IsForbidden(err):
		r.add(spec, gitops.Route{Fault: errors.New("the chart's value link.secretNamespaces lacks its namespace")}, nil)
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("it cannot be read: %w", err)
	}
	return nil
}

func (r *routes) add(spec v1alpha1.SpokeSpec, found gitops.Route, secret map[string][]byte) gitops.Route {
	holder := spec.Namespace + "/" + spec.Secret + spec.ConfigMap
	added := route{found, digest(secret, fmt.Sprint(found.Fault))}
	switch standIn := r.standIns[holder]; {
	case standIn != nil:
		var err error
		added.version, added.Fault = digest(secret, standIn.Data), nil
		if added.Connection, err = clientcmd.RESTConfigFromKubeConfig(standIn.Data["kubeconfig"]); err != nil {
			added.Fault = fmt.Errorf("the entry kubeconfig of the Secret %s/%s is not a kubeconfig", standIn.Namespace, standIn.Name)
		} else {
			added.Server = cmp.Or(added.Server, added.Connection.Host)
		}
	case errors.Is(found.Fault, gitops.ErrNeedsHelper):
		added.Fault = fmt.Errorf("the link cannot use %s, because %w. Give it a kubeconfig, in a Secret with the label %s", holder, found.Fault, labelKubeconfig)
	case found.Fault != nil:
		added.Fault = fmt.Errorf("the link cannot use %s, because %w", holder, found.Fault)
	}
	added.Name = cmp.Or(added.Name, holder)
	if !found.IsLocal {
		r.known[spec] = added
	}
	return found
}

// of is the route that an owner's engine takes. It reports false if there is none.
func (r *routes) of(known gitops.View, owner *gitops.Owner) (v1alpha1.SpokeSpec, bool) {
	spec := r.clusters.SecretFor(exportOf(owner).destination)
	_, isKnown := r.known[spec]
	return spec, isKnown && routerOf(spec.Engine).MayRoute(known, owner)
}
