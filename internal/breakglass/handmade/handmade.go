// Package handmade finds the objects that people created during a window. No webhook sees a create,
// so it looks at what is in the cluster now, with the rights of whoever asks.
package handmade

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Object is what an object's metadata says of where it came from.
type Object struct {
	Ref       v1alpha1.ObjectRef
	CreatedAt time.Time
	Labels    map[string]string
	// Owner is set if it has an engine's mark. Its Namespace may be empty.
	Owner *v1alpha1.OwnerRef
	// ByHand is set if a hand tool created it, and neither an engine nor another object owns it.
	ByHand bool
	// Unsigned is set in place of ByHand if no manager is named, as in an object with only a name, such as a new ServiceAccount.
	Unsigned bool
}

// Finder lists each namespace once.
type Finder struct {
	Cluster   client.Reader
	Discovery discovery.ServerResourcesInterface
	// ForGuard asks for no Secrets, and lists one kind at a time. The API server's flow control charges a list as many
	// requests, so a few at once can use up the share that the guard has in common with the engines.
	ForGuard bool
	// MayLag reads from the API server's cache, which costs far less than reading from etcd.
	MayLag bool
	// Failed names the resources that could not be listed, for another reason than the user's rights.
	Failed []string

	listed map[string][]Object
}

// During lists what was created by hand in a window's namespaces while it was open, and what is Unsigned.
// Who created it is not known.
func (f *Finder) During(ctx context.Context, window *v1alpha1.BreakGlass) ([]Object, error) {
	var created []Object
	for _, namespace := range f.Namespaces(ctx, window) {
		objects, err := f.In(ctx, namespace)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			whileOpen := !object.CreatedAt.Before(window.Opening().At.Time) && !object.CreatedAt.After(window.EndsAt())
			if (object.ByHand || object.Unsigned) && whileOpen && object.Ref.UID != window.Spec.Target.UID {
				created = append(created, object)
			}
		}
	}
	return created, nil
}

// Created is During, as a record has it.
func (f *Finder) Created(ctx context.Context, window *v1alpha1.BreakGlass) ([]v1alpha1.CreatedObject, error) {
	objects, err := f.During(ctx, window)
	var created []v1alpha1.CreatedObject
	for _, object := range objects {
		// Kubernetes puts that account in each new namespace.
		if object.ByHand || object.Ref.Kind != "ServiceAccount" || object.Ref.Name != "default" {
			created = append(created, v1alpha1.CreatedObject{Object: object.Ref, At: metav1.NewTime(object.CreatedAt), Unconfirmed: object.Unsigned})
		}
	}
	return created, err
}

// skipped are numerous, and never written by hand.
var skipped = []string{"Event", "Lease", "Endpoints", "EndpointSlice", "ReplicaSet", "ControllerRevision", "BreakGlass", "AuditEntry"}

// In lists all that the user may list in a namespace. It reads only metadata.
func (f *Finder) In(ctx context.Context, namespace string) ([]Object, error) {
	if objects, done := f.listed[namespace]; done {
		return objects, nil
	}
	groups, err := f.Discovery.ServerPreferredNamespacedResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var objects []Object
	var mutex sync.Mutex
	var listing errgroup.Group
	listing.SetLimit(f.listsAtOnce())
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create"}}, groups) {
		for _, resource := range group.APIResources {
			if slices.Contains(skipped, resource.Kind) || f.ForGuard && resource.Kind == "Secret" {
				continue
			}
			listing.Go(func() error {
				list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: group.GroupVersion, Kind: resource.Kind + "List"}}
				err := f.Cluster.List(ctx, list, f.optionsIn(namespace))
				mutex.Lock()
				defer mutex.Unlock()
				if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
					f.Failed = append(f.Failed, resource.Name)
				}
				for i := range list.Items {
					objects = append(objects, describe(ctx, schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind), &list.Items[i]))
				}
				return ctx.Err()
			})
		}
	}
	if err := listing.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Compare(a.Ref.String(), b.Ref.String()) })
	if f.listed == nil {
		f.listed = map[string][]Object{}
	}
	f.listed[namespace] = objects
	return objects, nil
}

func (f *Finder) listsAtOnce() int {
	if f.ForGuard {
		return 1
	}
	return 8
}

func (f *Finder) optionsIn(namespace string) *client.ListOptions {
	options := &client.ListOptions{Namespace: namespace}
	if f.MayLag {
		options.Raw = &metav1.ListOptions{ResourceVersion: "0"}
	}
	return options
}

// byMarks knows no owner, so it goes by an object's own marks.
var byMarks = sync.OnceValue(func() ownership.Cluster { return ownership.New(catalog.New(), config.Default(), nil) })

func describe(ctx context.Context, kind schema.GroupVersionKind, item *metav1.PartialObjectMetadata) Object {
	object := Object{
		Ref:       v1alpha1.ObjectRef{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name, UID: item.UID},
		CreatedAt: item.CreationTimestamp.Time, Labels: item.Labels,
	}
	item.SetGroupVersionKind(kind)
	metadata, err := fields.ObjectFrom(item)
	if err != nil || len(item.OwnerReferences) > 0 || item.DeletionTimestamp != nil {
		return object
	}
	if management, _ := byMarks().Resolve(ctx, gitops.Subject{Ref: object.Ref, Old: metadata}); management != nil && management.Relation != ownership.Root {
		object.Owner = &management.Owner
		return object
	}
	object.Unsigned = len(item.ManagedFields) == 0
	for _, entry := range item.ManagedFields {
		if engines.Role(entry.Manager).WritesGit() {
			object.ByHand = false
			break
		}
		object.ByHand = object.ByHand || entry.Subresource == "" && fields.IsHandTool(entry.Manager) && !onlyEdits(entry.Manager)
	}
	return object
}

// onlyEdits tells the kubectl verbs that cannot have created an object.
func onlyEdits(manager string) bool {
	verb, _ := strings.CutPrefix(manager, "kubectl-")
	return slices.Contains([]string{"edit", "patch", "label", "annotate", "set", "rollout", "gitonly"}, verb)
}

// IsMark reports whether a label or annotation ties an object to an engine.
func IsMark(key string) bool { return byMarks().Mark(nil, key) == gitops.Tracking }
