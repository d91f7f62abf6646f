package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// selectedObjects are those that the arguments name, or the managed ones in the namespace that -l selects.
func (r *responder) selectedObjects(ctx context.Context) ([]v1alpha1.ObjectRef, error) {
	if r.target.selector == "" {
		return r.namedObjects()
	}
	selector, err := labels.Parse(r.target.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector %q: %w", r.target.selector, err)
	}
	kinds, err := r.namedKinds()
	if err != nil {
		return nil, err
	}
	finder, err := r.finder()
	if err != nil {
		return nil, err
	}
	objects, err := finder.In(ctx, r.ns)
	if err != nil {
		return nil, err
	}
	if len(finder.Failed) > 0 {
		r.note("Could not look among %s.", strings.Join(finder.Failed, ", "))
	}
	var refs []v1alpha1.ObjectRef
	for _, object := range objects {
		ofKind := len(kinds) == 0 || slices.Contains(kinds, schema.GroupKind{Group: object.Ref.Group, Kind: object.Ref.Kind})
		if ofKind && object.Owner != nil && selector.Matches(labels.Set(object.Labels)) {
			refs = append(refs, object.Ref)
		}
	}
	if len(refs) == 0 {
		return nil, fmt.Errorf("no window was opened: of what you may list in namespace %s, nothing that Argo CD or Flux manages has the labels %s", r.ns, selector)
	}
	return refs, nil
}

// namedKinds reads an argument such as deploy,cm.
func (r *responder) namedKinds() ([]schema.GroupKind, error) {
	if len(r.target.args) == 0 {
		return nil, nil
	}
	mapper, err := r.flags.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	var kinds []schema.GroupKind
	for name := range strings.SplitSeq(r.target.args[0], ",") {
		kind, err := mapper.KindFor(schema.ParseGroupResource(name).WithVersion(""))
		if err != nil {
			return nil, fmt.Errorf("the server has no resource type %q: %w", name, err)
		}
		kinds = append(kinds, kind.GroupKind())
	}
	return kinds, nil
}

// namedObjects resolves the arguments, without reading objects that may be gone.
func (r *responder) namedObjects() ([]v1alpha1.ObjectRef, error) {
	infos, err := resource.NewBuilder(r.flags).Unstructured().NamespaceParam(r.ns).DefaultNamespace().
		ResourceTypeOrNameArgs(false, r.target.args...).RequireObject(false).Do().Infos()
	var refs []v1alpha1.ObjectRef
	for _, info := range infos {
		kind := info.Mapping.GroupVersionKind
		ref := v1alpha1.ObjectRef{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Name: info.Name}
		if info.Namespaced() {
			ref.Namespace = r.ns
		}
		if !slices.ContainsFunc(refs, func(other v1alpha1.ObjectRef) bool { return windows.SameName(ref, other) }) {
			refs = append(refs, ref)
		}
	}
	return refs, err
}
