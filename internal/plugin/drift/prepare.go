package drift

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
)

// prepare reads what objects are judged by: the guard's settings and windows if there is a guard, and the owners if they are here.
func (s *scan) prepare(ctx context.Context) error {
	// Every user may do this, so a failure means a wrong address or credentials.
	if _, err := s.Client.RESTMapper().RESTMapping(schema.GroupKind{Kind: "Namespace"}); err != nil {
		return fmt.Errorf("cannot reach the cluster: %w", err)
	}
	discovery, err := s.Flags.ToDiscoveryClient()
	if err != nil {
		return err
	}
	discovery.Invalidate() // kubectl's cache may be hours old, and lack a new kind.
	s.finder = &handmade.Finder{Cluster: s.Client, Discovery: discovery}

	guard := explain.FindGuard(ctx, s.Client)
	s.known, s.guardNamespace = ownership.New(catalog.New(), guard.Config, nil), guard.Namespace
	for _, kind := range ownership.Kinds() {
		if kind.Kind != "Namespace" && explain.Served(s.Client, kind) {
			s.load(ctx, kind)
		}
	}
	s.directory = actor.NewDirectory(guard.Config).WithHubs(s.known.HubIdentities())
	if len(s.Scope.Namespaces) == 0 {
		s.Scope = s.scopeOfApp(ctx)
	}
	s.list.Namespaces = append(s.list.Namespaces, slice.Without(s.Scope.Namespaces, isEmpty)...)
	s.Progress("Reading " + s.list.Where())

	switch s.records, err = windows.Read(ctx, s.Client, s.Scope.Namespaces[0], s.Now()); {
	case errors.Is(err, windows.ErrNotInstalled):
		s.records = &windows.Records{Now: s.Now()}
	case err != nil:
		s.records = &windows.Records{Now: s.Now(), Partial: true}
		s.addUnread(handmade.NewUnread(schema.GroupResource{Group: v1alpha1.Group, Resource: v1alpha1.ResourceBreakGlasses}, "BreakGlass", "", err))
	}
	s.hasGuard, s.open = !errors.Is(err, windows.ErrNotInstalled), s.openWindows(ctx)
	return nil
}

func isEmpty(name string) bool { return name == "" }

// load fills the catalog with a kind. Someone who may not list it everywhere gets what is in scope, and beside the engines.
func (s *scan) load(ctx context.Context, kind catalog.Kind) {
	err := s.Source.Load(ctx, s.known.Catalog, []catalog.Kind{kind})
	if apierrors.IsForbidden(err) {
		isRead := false
		for _, namespace := range slice.SortedSet(slices.Concat(s.Scope.Namespaces, []string{s.Namespace}, engines.UsualNamespaces())) {
			isRead = s.loadIn(ctx, kind, namespace) == nil || isRead
		}
		// Only an owner can be in any namespace, and still decide what an object in this one is.
		if isRead && !engines.IsOwner(v1alpha1.ObjectRef{Group: kind.Group, Kind: kind.Kind}) {
			return
		}
	}
	if err != nil {
		s.addUnread(handmade.NewUnread(schema.GroupResource{Group: kind.Group, Resource: kind.Resource}, kind.Kind, "", err))
	}
}

func (s *scan) loadIn(ctx context.Context, kind catalog.Kind, namespace string) error {
	mapping, err := s.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: kind.Group, Kind: kind.Kind})
	if err != nil {
		return err
	}
	options := []client.ListOption{client.InNamespace(namespace)}
	if kind.OnlyName != "" {
		options = append(options, client.MatchingFields{"metadata.name": kind.OnlyName})
	}
	return s.eachWhole(ctx, mapping.GroupVersionKind, func(object *fields.Object) { s.known.Catalog.Add([]catalog.Kind{kind}, object) }, options...)
}

// eachWhole visits the objects of a kind with their content, page by page.
func (s *scan) eachWhole(ctx context.Context, kind schema.GroupVersionKind, visit func(*fields.Object), options ...client.ListOption) error {
	for next := ""; ; {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := s.Client.List(ctx, page, append(options, client.Limit(handmade.PageSize), client.Continue(next))...); err != nil {
			return err
		}
		for _, item := range page.Items {
			object, _ := fields.ObjectFrom(item.Object) // It came from JSON, so it encodes.
			visit(object)
		}
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

// scopeOfApp is where the named app deploys. For an app that cannot be read, or is on a hub with no link, it is the context's namespace.
func (s *scan) scopeOfApp(ctx context.Context) (scope handmade.Scope) {
	for _, owner := range s.known.Owners.All() {
		if ref := engines.ObjectOf(owner.Ref); s.isNamed(&owner.Ref) && ownership.IsMirrored(owner) {
			scope.Namespaces = append(scope.Namespaces, owner.Reach()...)
		} else if s.isNamed(&owner.Ref) {
			served, _ := s.known.Catalog.Serves(engines.KeyOf(owner.Ref))
			ref.Version = served.Version
			scope.Namespaces = append(scope.Namespaces, handmade.Destinations(ctx, s.Client, ref)...)
		}
	}
	scope.ClusterScoped = slices.Contains(scope.Namespaces, "")
	if scope.Namespaces = slice.Without(slice.SortedSet(scope.Namespaces), isEmpty); len(scope.Namespaces) == 0 {
		scope.Namespaces = []string{s.Namespace}
	}
	return scope
}
