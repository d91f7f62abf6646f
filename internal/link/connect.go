package link

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/records"
)

// labelRoute is on a Hub, and is the same for every identity that one route has had.
const labelRoute = v1alpha1.Group + "/route"

func (l *Link) routeID(spec v1alpha1.SpokeSpec) string { return digest(l.id, spec) }

// connection is the link's to one spoke. It is not safe for concurrent use.
type connection struct {
	*spoke

	way *route
	// api has a timeout, and watching has none.
	api      client.Client
	watching client.WithWatch
	record   *v1alpha1.Hub
	// mirrors are those that the spoke has, by name.
	mirrors map[string]*mirror

	// refusedSince is when the hub first put off each request.
	refusedSince map[string]time.Time

	// since is when the mirrors last became current, and is zero while they are not.
	since, beatAt, eagerUntil, askedGuardAt time.Time
}

// spokeKinds spares each spoke a round of discovery.
var spokeKinds = func() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []schema.GroupVersionKind{
		{Version: "v1", Kind: "Namespace"}, authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"), crdKind,
		v1alpha1.GroupVersion.WithKind("Hub"), v1alpha1.GroupVersion.WithKind("Mirror"), v1alpha1.GroupVersion.WithKind("Coverage"),
	} {
		mapper.Add(kind, meta.RESTScopeRoot)
	}
	return mapper
}()

var crdKind = schema.GroupVersionKind{Group: catalog.CRDs.Group, Version: "v1", Kind: catalog.CRDs.Kind}

func connect(ctx context.Context, s *spoke, way *route) (c *connection, err error) {
	config := rest.CopyConfig(way.Connection)
	config.UserAgent, config.QPS, config.Timeout, config.WarningHandlerWithContext = v1alpha1.LinkManager, -1, 0, rest.NoWarnings{}
	c = &connection{spoke: s, way: way, mirrors: map[string]*mirror{}, refusedSince: map[string]time.Time{}}
	if c.watching, err = client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: spokeKinds}); err != nil {
		return nil, err
	}
	config.Timeout = callTimeout
	if c.api, err = client.New(config, client.Options{Scheme: scheme, Mapper: spokeKinds, FieldOwner: v1alpha1.LinkManager}); err != nil {
		return nil, err
	}

	review := &authenticationv1.SelfSubjectReview{}
	if err := c.api.Create(ctx, review); err != nil {
		return nil, fmt.Errorf("it does not answer: %w", err)
	}
	s.status.Identity, s.status.LastContact = actor.EverySession(review.Status.UserInfo.Username), new(metav1.Now())
	id, _ := clusterID(ctx, c.api) // One that is not known proves nothing.
	if s.cluster.Store(id); id == s.Link.id {
		return nil, errIsTheHub
	}
	c.askGuard(ctx)
	return c, c.register(ctx)
}

// askGuard notes what it can read of the spoke's guard.
func (c *connection) askGuard(ctx context.Context) {
	c.askedGuardAt = time.Now()
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(crdKind)
	err := c.api.Get(ctx, client.ObjectKey{Name: v1alpha1.ResourceBreakGlasses + "." + v1alpha1.Group}, crd)
	c.status.NoGuard, c.status.GuardVersion = apierrors.IsNotFound(err), crd.Labels["app.kubernetes.io/version"]
	var coverage v1alpha1.Coverage
	if records.Genuine(c.api).Get(ctx, records.CoverageKey, &coverage) == nil {
		c.status.GuardSeen, c.status.Mode = &coverage.Status.LastSeen, coverage.Status.Settings["mode"]
	}
}

// register makes sure of the Hub.
func (c *connection) register(ctx context.Context) error {
	routeID := c.routeID(c.spec)
	c.record = &v1alpha1.Hub{
		ObjectMeta: metav1.ObjectMeta{Name: objectName("hub", routeID, c.status.Identity), Labels: map[string]string{labelRoute: routeID}},
		Spec:       v1alpha1.HubSpec{Cluster: c.Link.id, Name: c.name(), Engine: c.spec.Engine, Identity: c.status.Identity},
	}
	if err := c.removeEarlierHubs(ctx); apierrors.IsNotFound(err) {
		return errNoGuard
	} else if err != nil {
		return err
	}
	if err := c.api.Get(ctx, client.ObjectKeyFromObject(c.record), c.record); !apierrors.IsNotFound(err) {
		return err
	}
	return c.api.Create(ctx, c.record)
}

// removeEarlierHubs removes those of this route's earlier identities, and of this hub's routes that are gone. Their own
// credentials may no longer work, and one that stays silent keeps the spoke from telling orphans.
func (c *connection) removeEarlierHubs(ctx context.Context) error {
	var hubs v1alpha1.HubList
	if err := c.api.List(ctx, &hubs); err != nil {
		return err
	}
	for i := range hubs.Items {
		hub := &hubs.Items[i]
		isReplaced := hub.Labels[labelRoute] == c.record.Labels[labelRoute] && hub.Name != c.record.Name
		if isReplaced || hub.Spec.Cluster == c.Link.id && !c.view.Load().routeIDs[hub.Labels[labelRoute]] {
			if err := c.api.Delete(ctx, hub); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}
