package records

// Only the guard makes a record that counts. These wrappers hide all others, so that no reader has to remember that.

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Genuine returns a client to which restored records do not exist.
func Genuine(all client.Client) client.Client { return genuine{all} }

type genuine struct{ client.Client }

func (g genuine) kindOfRecord(object runtime.Object) (kind schema.GroupVersionKind, isRecord bool) {
	kind, _ = g.GroupVersionKindFor(object) // The call itself reports an unknown type.
	return kind, kind.Group == v1alpha1.Group
}

func (g genuine) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	kind, isRecord := g.kindOfRecord(object)
	if err := g.Client.Get(ctx, key, object, options...); err != nil || !isRecord || !v1alpha1.IsRestored(object) {
		return err
	}
	reflect.ValueOf(object).Elem().SetZero()
	return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
}

func (g genuine) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	_, isRecord := g.kindOfRecord(list)
	if err := g.Client.List(ctx, list, options...); err != nil || !isRecord {
		return err
	}
	return dropRestored(list)
}

// Create moves a restored record of the same name aside. The guard's names can be foreseen, so that one could keep a denial off the record.
func (g genuine) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	err := g.Client.Create(ctx, object, options...)
	kind, isRecord := g.kindOfRecord(object)
	if !apierrors.IsAlreadyExists(err) || !isRecord {
		return err
	}
	other := &unstructured.Unstructured{}
	other.SetGroupVersionKind(kind)
	if g.Client.Get(ctx, client.ObjectKeyFromObject(object), other) != nil || !v1alpha1.IsRestored(other) {
		return err
	}
	if err := g.moveAside(ctx, other); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("moving the restored %s %s aside: %w", kind.Kind, other.GetName(), err)
	}
	return g.Client.Create(ctx, object, options...)
}

func (g genuine) moveAside(ctx context.Context, restored *unstructured.Unstructured) error {
	moved, uid := restored.DeepCopy(), restored.GetUID()
	delete(moved.Object, "metadata")
	moved.SetNamespace(restored.GetNamespace())
	moved.SetName(fmt.Sprintf("%s-%.8s.%s", v1alpha1.SealRestored, uid, restored.GetName()))
	moved.SetLabels(restored.GetLabels())
	moved.SetAnnotations(restored.GetAnnotations())
	if err := g.Client.Create(ctx, moved); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if len(restored.GetFinalizers()) > 0 {
		restored.SetFinalizers(nil)
		if err := g.Update(ctx, restored); err != nil {
			return err
		}
	}
	return g.Delete(ctx, restored, client.Preconditions{UID: &uid})
}

// GenuineSource is Genuine for an informer of records.
func GenuineSource(all cache.ListerWatcher) cache.ListerWatcher {
	api := cache.ToListerWatcherWithContext(all)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := api.ListWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return list, dropRestored(list)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := api.WatchWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return watch.Filter(events, func(event watch.Event) (watch.Event, bool) { return event, !isRestored(event.Object) }), nil
		},
	}
}

func dropRestored(list runtime.Object) error {
	items, err := meta.ExtractList(list)
	if err != nil || !slices.ContainsFunc(items, isRestored) {
		return err
	}
	return meta.SetList(list, slices.DeleteFunc(items, isRestored))
}

func isRestored(object runtime.Object) bool {
	record, hasMetadata := object.(metav1.Object)
	return hasMetadata && v1alpha1.IsRestored(record)
}
