package explain

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// ReadRecords lists windows, the settled ones too, since they tell the guard what Git declares. A user who may not
// list them all gets those of fallback, unless that is empty. The result is usable even with an error.
func ReadRecords(ctx context.Context, s *session.Session, fallback string) (*windows.Records, error) {
	records := &windows.Records{Now: s.Now()}
	var list v1alpha1.BreakGlassList
	err := parts.List(ctx, s.Client, &list)
	if apierrors.IsForbidden(err) && fallback != "" {
		records.Partial = true
		err = parts.List(ctx, s.Client, &list, client.InNamespace(fallback))
	}
	for i := range list.Items {
		records.Windows = append(records.Windows, &list.Items[i])
	}
	if meta.IsNoMatchError(err) {
		return records, nil
	}
	return records, client.IgnoreNotFound(err)
}

// ChangesOn lists what any window has recorded on an object.
func ChangesOn(records *windows.Records, object v1alpha1.ObjectRef) []*v1alpha1.Change {
	var changes []*v1alpha1.Change
	for _, window := range records.Windows {
		for i := range window.Status.Changes {
			if change := &window.Status.Changes[i]; change.Object.UID == object.UID {
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// windowsOver lists the open windows under which an object may be written, and the ended ones that left it unsettled.
func windowsOver(records *windows.Records, subject gitops.Subject, owner *v1alpha1.OwnerRef) []*windows.Window {
	annotations := annotation.Of(subject.Old)
	var found []*windows.Window
	for _, window := range records.Windows {
		matters := window.Covers(subject.Ref, owner)
		switch {
		case !window.OpenAt(records.Now):
			matters = false
			for _, change := range windows.Outstanding(window) {
				matters = matters || change.Object.UID == subject.Ref.UID
			}
		case window.Spec.Target.UID == subject.Ref.UID:
			matters = annotations.Match(window) && annotations.Unexpired(records.Now)
		}
		if matters {
			found = append(found, window)
		}
	}
	return found
}
