package doctor

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/drift"
)

var (
	volumeClaims = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	// usualKinds are read even if no inventory names them, for owners that have none, or are in another cluster.
	usualKinds = []schema.GroupKind{
		{Kind: "ConfigMap"}, {Kind: "Service"}, volumeClaims,
		{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"},
	}
)

// eachOf visits all objects of a kind.
func (g *gatherer) eachOf(ctx context.Context, kind schema.GroupKind, visit func(gitops.Subject), parts ...part) {
	mapping, err := g.api.RESTMapper().RESTMapping(kind)
	if err != nil {
		g.failed(err, kind.String(), parts...)
		return
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(mapping.GroupVersionKind)
	g.failed(each(ctx, g.api, list, func(item *unstructured.Unstructured) {
		ref := byref.RefTo(item)
		ref.Resource = mapping.Resource.Resource
		live, _ := fields.ObjectFrom(item.Object) // It came from JSON, so it encodes.
		visit(gitops.Subject{Ref: ref, Old: live})
	}), mapping.Resource.GroupResource().String(), parts...)
}

func (g *gatherer) listOwners(ctx context.Context) {
	for _, kind := range engines.OwnerKinds {
		g.eachOf(ctx, kind.GroupKind(), func(subject gitops.Subject) {
			found := owner{Object: subject.Old, ref: subject.Ref, kind: kind}
			if management, _ := g.known.Resolve(ctx, subject); management != nil && management.Relation == ownership.Managed {
				found.generator = management
			}
			g.owners = append(g.owners, found)
		}, partOwners)
	}
}

func (g *gatherer) listObjects(ctx context.Context) {
	for _, kind := range g.managedKinds() {
		parts := []part{partObjects}
		if kind == volumeClaims {
			parts = append(parts, partVolumeClaims)
		}
		g.eachOf(ctx, kind, func(subject gitops.Subject) { g.keepIfManaged(ctx, subject) }, parts...)
	}
}

// managedKinds leaves Secrets out, so that a check-up never needs the right to read them.
func (g *gatherer) managedKinds() []schema.GroupKind {
	kinds := slices.Clone(usualKinds)
	for _, o := range g.owners {
		_, ref := engines.AsOwner(o.ref)
		if digest := g.known.Owners.Get(ref); digest != nil && digest.InCluster {
			contents := o.kind.Contents(o.Object)
			for _, object := range slices.Concat(contents.Objects, contents.Hooks) {
				kinds = append(kinds, schema.GroupKind{Group: object.Group, Kind: object.Kind})
			}
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.DeleteFunc(slices.Compact(kinds), func(kind schema.GroupKind) bool {
		return kind == schema.GroupKind{Kind: "Secret"} || kind.Kind == ""
	})
}

func (g *gatherer) keepIfManaged(ctx context.Context, subject gitops.Subject) {
	management, _ := g.live.Resolve(ctx, subject)
	if management == nil || management.Relation != ownership.Managed {
		return
	}
	kept := object{
		Subject: subject, management: management, reachesGuard: filter.MayBeManaged(g.guard.Config, gitops.Write{Subject: subject}),
		autoscaler: g.known.Autoscaler(ctx, subject.Ref).Name, replicas: g.live.ReplicasOf(ctx, subject.Ref),
	}
	kept.trackedBy = g.trackingLabelOf(kept)
	if kept.autoscaler == "" && !kept.isVolumeClaim() && len(drift.HandManagers(kept.Old)) == 0 {
		kept.Old = nil
	}
	g.objects = append(g.objects, kept)
}

func (o object) isVolumeClaim() bool {
	return o.Ref.Group == volumeClaims.Group && o.Ref.Kind == volumeClaims.Kind
}
