package audit

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/declared"
)

// Taken says, by path, when the guard last let a write outside any window change a field of an object that Git sets.
func (t *Trail) Taken(ctx context.Context, object v1alpha1.ObjectRef) (map[string]declared.Taking, error) {
	var entries v1alpha1.AuditEntryList
	fromWatchCache := &metav1.ListOptions{ResourceVersion: "0", LabelSelector: fmt.Sprintf("%s in (%s, %s, %s)",
		v1alpha1.LabelVerdict, v1alpha1.VerdictAllowed, v1alpha1.VerdictWouldDeny, v1alpha1.VerdictEmergency)}
	if err := t.Client.List(ctx, &entries, &client.ListOptions{Namespace: cmp.Or(object.Namespace, t.Home), Raw: fromWatchCache}); err != nil {
		return nil, fmt.Errorf("looking for earlier writes to %s: %w", object, err)
	}
	taken := map[string]declared.Taking{}
	for i := range entries.Items {
		entry := &entries.Items[i]
		for _, field := range entry.Spec.Fields {
			if entry.Spec.Object.UID == object.UID && field.Class == v1alpha1.ClassDeclared {
				taken[field.Path] = taken[field.Path].With(entry.Status.LastSeen.Time, field.GitValue)
			}
		}
	}
	return taken, nil
}
