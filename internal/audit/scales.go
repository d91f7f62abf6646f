package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// ScaledAt is when the guard last let a scale change replicas that Git sets, outside any window. It is zero if no entry says so.
func (t *Trail) ScaledAt(ctx context.Context, object v1alpha1.ObjectRef) (at time.Time, err error) {
	var entries v1alpha1.AuditEntryList
	fromWatchCache := &metav1.ListOptions{ResourceVersion: "0", LabelSelector: fmt.Sprintf("%s in (%s, %s, %s)",
		v1alpha1.LabelVerdict, v1alpha1.VerdictAllowed, v1alpha1.VerdictWouldDeny, v1alpha1.VerdictEmergency)}
	if err := t.Client.List(ctx, &entries, &client.ListOptions{Namespace: cmp.Or(object.Namespace, t.Home), Raw: fromWatchCache}); err != nil {
		return at, fmt.Errorf("looking for earlier scales of %s: %w", object, err)
	}
	for i := range entries.Items {
		entry := &entries.Items[i]
		isDeclared := slices.ContainsFunc(entry.Spec.Fields, func(field v1alpha1.Field) bool { return field.Class == v1alpha1.ClassDeclared })
		if entry.Spec.Subresource == "scale" && entry.Spec.Object.UID == object.UID && isDeclared && entry.Status.LastSeen.After(at) {
			at = entry.Status.LastSeen.Time
		}
	}
	return at, nil
}
