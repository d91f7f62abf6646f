package drift

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// mostGets is the number of objects of one kind above which listing them all again is cheaper than getting each.
const mostGets = 100

// findFields reads the content of the edited objects.
func (s *scan) findFields(ctx context.Context) {
	for resource, refs := range s.edited {
		s.Progress(fmt.Sprintf("Reading the %s that were edited", resource.GroupResource()))
		if len(refs) > mostGets && !refs[0].IsSecret() {
			s.inspectFromList(ctx, resource, refs)
			continue
		}
		for _, ref := range refs {
			if live, err := byref.Read(ctx, s.Client, ref); err == nil {
				s.inspect(ctx, resource, ref, live)
			} else if client.IgnoreNotFound(err) != nil {
				s.addUnread(handmade.NewUnread(resource.GroupResource(), ref.Kind, ref.Namespace, err))
			}
		}
	}
}

func (s *scan) inspectFromList(ctx context.Context, resource schema.GroupVersionResource, refs []v1alpha1.ObjectRef) {
	wanted, kind, namespaces := map[types.UID]v1alpha1.ObjectRef{}, refs[0].Kind, s.Scope.Namespaces
	for _, ref := range refs {
		wanted[ref.UID] = ref
	}
	if refs[0].Namespace == "" {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		err := s.eachWhole(ctx, resource.GroupVersion().WithKind(kind), func(live *fields.Object) {
			if ref, isWanted := wanted[types.UID(live.Get("metadata", "uid").Text())]; isWanted {
				s.inspect(ctx, resource, ref, live)
			}
		}, client.InNamespace(namespace))
		if err != nil {
			s.addUnread(handmade.NewUnread(resource.GroupResource(), kind, namespace, err))
		}
	}
}

func (s *scan) inspect(ctx context.Context, resource schema.GroupVersionResource, ref v1alpha1.ObjectRef, live *fields.Object) {
	ref.UID = types.UID(live.Get("metadata", "uid").Text())
	subject := gitops.Subject{Ref: ref, Old: live}
	subject.Ref.Resource = resource.Resource
	management, _ := s.known.Resolve(ctx, subject)
	if management == nil || management.Hook {
		return
	}
	finding := Finding{Type: Fields, Object: ref, Owner: &management.Owner, Sources: management.Sources}
	finding.OwnerUnread = s.known.Owners.Get(management.Owner) == nil && management.Relation != ownership.Root
	if management.Relation == ownership.Root {
		finding.Owner, finding.Fields = nil, suspensionOf(subject)
	} else {
		finding.Fields = FieldsOf(ctx, s.known, subject, management)
	}
	all := len(finding.Fields)
	finding.Fields = slice.Without(finding.Fields, func(field Field) bool { return s.holds(subject, field) })
	if len(finding.Fields) < all {
		s.list.Counts.Held++
	}
	if len(finding.Fields) == 0 {
		return
	}

	for i, field := range finding.Fields {
		finding.Fields[i].Object, finding.Fields[i].IsData = ref, field.keepsData(ref, live)
		if finding.Tool == "" || finding.At.Before(field.At) {
			finding.Tool, finding.At = field.Tool, field.At
		}
	}
	byKubectl := func(field Field) bool { return strings.HasPrefix(field.Tool, "kubectl") && !field.IsReplicas }
	if management.RemovesKubectlFields && management.Listing == gitops.Corrected && slices.ContainsFunc(finding.Fields, byKubectl) {
		finding.Notes = append(finding.Notes, management.Owner.Engine+" undoes what kubectl wrote when it next reconciles.")
	}
	if s.keepsLive {
		finding.Live = live
	}
	s.add(finding, live.Annotation(v1alpha1.AnnotationUnmanaged))
}

// suspensionOf is the only drift that an owner can have if nothing manages it, since all of it was applied by hand.
func suspensionOf(root gitops.Subject) []Field {
	path := fields.Of("spec", "suspend")
	for _, manager := range HandManagers(root.Old) {
		if manager.Owns(path) && root.Old.At(path).IsTrue() {
			field := newField(root.Old, path, manager)
			field.Switch, field.Field = true, field.shown(root.Ref)
			return []Field{field}
		}
	}
	return nil
}
