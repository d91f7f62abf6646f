package incident

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/protocol"
)

// labelManagedBy marks the ConfigMaps that the plugin made, and may delete.
const labelManagedBy = "app.kubernetes.io/managed-by"

func isPluginsOwn(object *unstructured.Unstructured) bool {
	return object.GetKind() == "ConfigMap" && object.GetLabels()[labelManagedBy] == protocol.FieldManager
}

// createConfigMap also succeeds if another responder has just created it.
func createConfigMap(ctx context.Context, s *session.Session, ref v1alpha1.ObjectRef) (*unstructured.Unstructured, error) {
	object := byref.Stub(ref)
	object.SetLabels(map[string]string{labelManagedBy: protocol.FieldManager})
	err := s.Client.Create(ctx, object)
	if apierrors.IsAlreadyExists(err) {
		return byref.Get(ctx, s.Client, ref)
	}
	if err != nil {
		return nil, fmt.Errorf("no window was opened, because %s, on which it would be kept, cannot be created: %w", ref, err)
	}
	return object, nil
}

// discard deletes a ConfigMap of the plugin's that has no window, unless someone has written to it since it was read.
func discard(ctx context.Context, s *session.Session, object *unstructured.Unstructured) {
	if isPluginsOwn(object) && object.GetAnnotations()[v1alpha1.AnnotationBreakGlass] == "" {
		// One that stays is empty, and the next window uses it.
		_ = s.Client.Delete(context.WithoutCancel(ctx), object, client.Preconditions{ResourceVersion: new(object.GetResourceVersion())})
	}
}
