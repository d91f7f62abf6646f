package targets

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// NamedObject resolves TYPE/NAME or --whole-namespace, without reading an object that may be gone.
func (t *Target) NamedObject() (v1alpha1.ObjectRef, error) {
	if t.WholeNamespace {
		return v1alpha1.ObjectRef{Version: "v1", Kind: "Namespace", Name: t.Namespace}, nil
	}
	refs, err := t.namedObjects()
	if err != nil {
		return v1alpha1.ObjectRef{}, err
	}
	if len(refs) != 1 {
		return v1alpha1.ObjectRef{}, fmt.Errorf("%q names %d objects; name one", strings.Join(t.Args, " "), len(refs))
	}
	return refs[0], nil
}

// SelectedObjects are those that the arguments name, or the managed ones in the namespace that -l selects.
func (t *Target) SelectedObjects(ctx context.Context) ([]v1alpha1.ObjectRef, error) {
	if t.Selector == "" {
		return t.namedObjects()
	}
	selector, err := labels.Parse(t.Selector)
	if err != nil {
		return nil, fmt.Errorf("--selector %q: %w", t.Selector, err)
	}
	kinds, err := t.namedKinds()
	if err != nil {
		return nil, err
	}
	finder, err := t.Finder()
	if err != nil {
		return nil, err
	}
	objects, err := finder.In(ctx, t.Namespace)
	if err != nil {
		return nil, err
	}
	if len(finder.Failed) > 0 {
		t.Warn("Could not look among %s.", strings.Join(finder.Failed, ", "))
	}
	var refs []v1alpha1.ObjectRef
	for _, object := range objects {
		ofKind := len(kinds) == 0 || slices.Contains(kinds, schema.GroupKind{Group: object.Ref.Group, Kind: object.Ref.Kind})
		if ofKind && object.Owner != nil && selector.Matches(labels.Set(object.Labels)) {
			refs = append(refs, object.Ref)
		}
	}
	if len(refs) == 0 {
		return nil, fmt.Errorf("no window was opened: of what you may list in namespace %s, nothing that Argo CD or Flux manages has the labels %s", t.Namespace, selector)
	}
	return refs, nil
}

// namedKinds reads an argument such as deploy,cm.
func (t *Target) namedKinds() ([]schema.GroupKind, error) {
	if len(t.Args) == 0 {
		return nil, nil
	}
	mapper, err := t.Flags.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	var kinds []schema.GroupKind
	for name := range strings.SplitSeq(t.Args[0], ",") {
		kind, err := mapper.KindFor(schema.ParseGroupResource(name).WithVersion(""))
		if err != nil {
			return nil, fmt.Errorf("the server has no resource type %q: %w", name, err)
		}
		kinds = append(kinds, kind.GroupKind())
	}
	return kinds, nil
}

// namedObjects resolves the arguments, without reading objects that may be gone.
func (t *Target) namedObjects() ([]v1alpha1.ObjectRef, error) {
	infos, err := resource.NewBuilder(t.Flags).Unstructured().NamespaceParam(t.Namespace).DefaultNamespace().
		ResourceTypeOrNameArgs(false, t.Args...).RequireObject(false).Do().Infos()
	var refs []v1alpha1.ObjectRef
	for _, info := range infos {
		kind := info.Mapping.GroupVersionKind
		ref := v1alpha1.ObjectRef{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Name: info.Name}
		if info.Namespaced() {
			ref.Namespace = t.Namespace
		}
		if !slices.ContainsFunc(refs, ref.SameName) {
			refs = append(refs, ref)
		}
	}
	return refs, err
}
