package handmade

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/text/credential"
)

// PageSize bounds the memory that a list takes.
const PageSize = 250

// Scope is where a scan looks.
type Scope struct {
	// Namespaces has the empty name for all of them.
	Namespaces    []string
	ClusterScoped bool
}

// Everywhere is the whole cluster.
var Everywhere = Scope{Namespaces: []string{metav1.NamespaceAll}, ClusterScoped: true}

// Unread is something that could not be read.
type Unread struct {
	// Resource reads like deployments.apps. For an API whose kinds are not known, it is the API version, and Kind is empty.
	Resource  string `json:"resource"`
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Forbidden is set if the user lacks the right. Otherwise Reason is the error.
	Forbidden bool   `json:"forbidden,omitempty"`
	Reason    string `json:"reason,omitempty"`
}

// NewUnread describes a failed read.
func NewUnread(resource schema.GroupResource, kind, namespace string, err error) Unread {
	unread := Unread{Resource: resource.String(), Kind: kind, Namespace: namespace, Forbidden: apierrors.IsForbidden(err)}
	if !unread.Forbidden {
		unread.Reason = credential.Redact(err.Error())
	}
	return unread
}

// skipped are numerous, and hardly ever made by hand.
var skipped = []string{"Event", "Lease", "Endpoints", "EndpointSlice", "ReplicaSet", "ControllerRevision"}

// list is one kind in one namespace, or in all.
type list struct {
	kind      schema.GroupVersionKind
	resource  string
	namespace string
}

// Scan visits every object of every kind that can be created, page by page. It calls visit for one object at a time, in no order.
func (f *Finder) Scan(ctx context.Context, known ownership.Cluster, scope Scope, visit func(Seen)) ([]Unread, error) {
	lists, unread, err := f.listsIn(scope)
	if err != nil {
		return nil, err
	}
	var (
		mutex   sync.Mutex
		listing errgroup.Group
	)
	listing.SetLimit(f.listsAtOnce())
	for _, l := range lists {
		listing.Go(func() error {
			err := f.each(ctx, l, func(item *metav1.PartialObjectMetadata) {
				seen := describe(ctx, known, l.kind, item)
				seen.Resource = l.resource
				mutex.Lock()
				defer mutex.Unlock()
				visit(seen)
			})
			if client.IgnoreNotFound(err) != nil {
				mutex.Lock()
				defer mutex.Unlock()
				unread = append(unread, NewUnread(schema.GroupResource{Group: l.kind.Group, Resource: l.resource}, l.kind.Kind, l.namespace, err))
			}
			return ctx.Err()
		})
	}
	err = listing.Wait()
	slices.SortFunc(unread, func(a, b Unread) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Namespace, b.Namespace))
	})
	return unread, err
}

// listsIn also names the APIs that do not say which kinds they have, such as an aggregated one that is down.
func (f *Finder) listsIn(scope Scope) (lists []list, unread []Unread, err error) {
	discover := f.Discovery.ServerPreferredNamespacedResources
	if scope.ClusterScoped {
		discover = f.Discovery.ServerPreferredResources
	}
	groups, err := discover()
	if failed, isPartial := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); isPartial {
		for version, cause := range failed.Groups {
			unread = append(unread, Unread{Resource: version.String(), Reason: credential.Redact(cause.Error())})
		}
	} else if err != nil {
		return nil, nil, err
	}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create"}}, groups) {
		for _, resource := range group.APIResources {
			kind, namespaces := schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind), scope.Namespaces
			if slices.Contains(skipped, kind.Kind) || kind.Group == v1alpha1.Group || f.ForGuard && kind.Kind == "Secret" {
				continue
			}
			if scope.ClusterScoped && !resource.Namespaced {
				namespaces = []string{metav1.NamespaceNone}
			}
			for _, namespace := range namespaces {
				lists = append(lists, list{kind, resource.Name, namespace})
			}
		}
	}
	return lists, unread, nil
}

func (f *Finder) each(ctx context.Context, l list, visit func(*metav1.PartialObjectMetadata)) error {
	for next := ""; ; {
		page := &metav1.PartialObjectMetadataList{}
		page.SetGroupVersionKind(l.kind.GroupVersion().WithKind(l.kind.Kind + "List"))
		options := &client.ListOptions{Namespace: l.namespace, Limit: PageSize, Continue: next}
		if f.MayLag && next == "" {
			options.Raw = &metav1.ListOptions{ResourceVersion: "0"}
		}
		if err := f.Cluster.List(ctx, page, options); err != nil {
			return err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if next = page.Continue; next == "" {
			return nil
		}
	}
}

func (f *Finder) listsAtOnce() int {
	if f.ForGuard {
		return 1
	}
	return 8
}
