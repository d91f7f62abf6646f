package capture

import (
	"encoding/json"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// Subject is the object that is written: for a scale, its parent.
func (w Write) Subject() (gitops.Subject, error) {
	object := unstructured.Unstructured{Object: w.Old}
	if w.Parent != nil {
		object.Object = w.Parent
	}
	old, err := fields.ObjectFrom(object.Object)
	return gitops.Subject{Old: old, Ref: v1alpha1.ObjectRef{
		Group: w.Group, Version: w.Version, Resource: w.Resource, Kind: object.GetKind(), Namespace: w.Namespace, Name: w.Name,
	}}, err
}

// Review writes the AdmissionReview, with secrets concealed. Its extra key objects has a scale's parent and the
// given objects, which `gitonly review` reads in place of a cluster. isMark tells the annotations that a Secret may keep.
func (w Write) Review(user authenticationv1.UserInfo, objects []map[string]any, isMark func(key string) bool, now time.Time) ([]byte, error) {
	if w.Parent != nil {
		objects = append(objects, w.Parent)
	}
	w.unstampWindow(now)
	hide := concealer{isMark: isMark, stand: map[string]string{}}
	for _, object := range append([]map[string]any{w.Old, w.New}, objects...) {
		hide.object(object)
	}

	type object = map[string]any
	kind := (&unstructured.Unstructured{Object: w.Old}).GroupVersionKind()
	return json.MarshalIndent(object{
		"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "objects": objects,
		"request": object{
			"uid": uuid.NewUUID(), "operation": w.Operation, "userInfo": user, "dryRun": false,
			"kind":        metav1.GroupVersionKind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind},
			"resource":    metav1.GroupVersionResource{Group: w.Group, Version: w.Version, Resource: w.Resource},
			"subResource": w.Subresource, "namespace": w.Namespace, "name": w.Name,
			"options": object{"fieldManager": w.FieldManager}, "oldObject": w.Old, "object": w.New,
		},
	}, "", "  ")
}

// unstampWindow puts a request for a window back as it was typed. The guard has stamped it in the dry run, and
// would take a stamped one for a copy.
func (w Write) unstampWindow(now time.Time) {
	old, errOld := fields.ObjectFrom(w.Old)
	next, errNext := fields.ObjectFrom(w.New)
	if errOld != nil || errNext != nil {
		return
	}
	before, asked := annotation.Of(old), annotation.Of(next)
	if until, err := time.Parse(time.RFC3339, asked.Until); err == nil && asked.Until != before.Until && asked.By != "" {
		asked.Until, asked.By = timetext.FormatDuration(max(until.Sub(now).Round(time.Minute), time.Minute)), before.By
		asked.WriteTo(w.New)
	}
}
