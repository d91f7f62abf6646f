package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"gitonly.dev/gitonly/internal/object/fields"
)

// pageSize keeps a list of thousands of Applications from being in memory all at once.
const pageSize = 100

var errNotServed = errors.New("no version is served")

// Source reads from an API server.
type Source struct {
	objects   dynamic.Interface
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient
}

// NewSource connects with the given credentials.
func NewSource(config *rest.Config) (*Source, error) {
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	metadataOnly, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	groups, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Source{objects: objects, metadata: metadataOnly, discovery: groups}, nil
}

// Read gets one object, live.
func (s *Source) Read(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*fields.Object, error) {
	object, err := s.objects.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return fields.ObjectFrom(object.Object)
}

// Load fills a catalog once. A kind that cannot be listed counts as not served, and is named in the error.
func (s *Source) Load(ctx context.Context, catalog *Catalog, kinds []Kind) error {
	var faults []error
	for _, kind := range kinds {
		if err := s.load(ctx, catalog, kind); err != nil && !errors.Is(err, errNotServed) {
			faults = append(faults, fmt.Errorf("listing %s: %w", kind.Resource, err))
		}
	}
	return errors.Join(faults...)
}

func (s *Source) load(ctx context.Context, catalog *Catalog, kind Kind) error {
	version, err := s.servedVersion(ctx, kind)
	if err != nil {
		return err
	}
	var all []any
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := s.list(ctx, kind, version, options)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			all = append(all, item)
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return store{catalog, kind, version, func() {}}.Replace(all, "")
		}
	}
}

func (s *Source) servedVersion(ctx context.Context, kind Kind) (string, error) {
	version, err := s.firstServed(ctx, kind, kind.Versions)
	if !kind.Custom || !errors.Is(err, errNotServed) {
		return version, err
	}
	// An engine's new API version keeps the few fields that a digest reads far more often than not.
	var group metav1.APIGroup
	if err := s.discovery.RESTClient().Get().AbsPath("/apis", kind.Group).Do(ctx).Into(&group); apierrors.IsNotFound(err) {
		return "", errNotServed
	} else if err != nil {
		return "", err
	}
	var others []string
	for _, served := range group.Versions {
		if !slices.Contains(kind.Versions, served.Version) {
			others = append(others, served.Version)
		}
	}
	return s.firstServed(ctx, kind, others)
}

func (s *Source) firstServed(ctx context.Context, kind Kind, versions []string) (string, error) {
	for _, version := range versions {
		if _, err := s.list(ctx, kind, version, metav1.ListOptions{Limit: 1}); !apierrors.IsNotFound(err) {
			return version, err
		}
	}
	return "", errNotServed
}

func (s *Source) list(ctx context.Context, kind Kind, version string, options metav1.ListOptions) (*internalversion.List, error) {
	options.FieldSelector = kind.fieldSelector()
	// A list at a resource version may come from the watch cache in one piece, whatever the limit.
	options.ResourceVersion, options.ResourceVersionMatch = "", ""
	var (
		page interface {
			runtime.Object
			metav1.ListInterface
		}
		err error
	)
	if kind.MetadataOnly {
		page, err = s.metadata.Resource(kind.in(version)).List(ctx, options)
	} else {
		page, err = s.objects.Resource(kind.in(version)).List(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	list := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
	return list, meta.EachListItem(page, func(item runtime.Object) error {
		list.Items = append(list.Items, kind.entryOf(item))
		return nil
	})
}

func (s *Source) watch(ctx context.Context, kind Kind, version string, options metav1.ListOptions) (watch.Interface, error) {
	options.FieldSelector = kind.fieldSelector()
	start := s.objects.Resource(kind.in(version)).Watch
	if kind.MetadataOnly {
		start = s.metadata.Resource(kind.in(version)).Watch
	}
	events, err := start(ctx, options)
	if err != nil {
		return nil, err
	}
	return watch.Filter(events, func(event watch.Event) (watch.Event, bool) {
		if event.Type != watch.Error && event.Type != watch.Bookmark {
			event.Object = kind.entryOf(event.Object)
		}
		return event, true
	}), nil
}

func (k Kind) in(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: version, Resource: k.Resource}
}

func (k Kind) fieldSelector() string {
	if k.OnlyName == "" {
		return ""
	}
	return "metadata.name=" + k.OnlyName
}

// entry is all that is left of an object once it has been received.
type entry struct {
	metav1.PartialObjectMetadata

	digest any
}

// DeepCopyObject shares the digest, which never changes.
func (e *entry) DeepCopyObject() runtime.Object {
	return &entry{PartialObjectMetadata: *e.DeepCopy(), digest: e.digest}
}

func (k Kind) entryOf(item runtime.Object) *entry {
	digested := &entry{}
	if original, err := meta.Accessor(item); err == nil {
		digested.Namespace, digested.Name, digested.ResourceVersion = original.GetNamespace(), original.GetName(), original.GetResourceVersion()
	}
	if object, err := fields.ObjectFrom(item); err == nil {
		digested.digest = k.Digest(object)
	}
	return digested
}
