package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Rescue moves a terminating namespace's entries to the guard's, so that deleting a namespace does not
// delete its history. The namespace controller waits five seconds before it starts. A finalizer would be
// surer, but would stop namespace deletion while the guard is down.
func (t *Trail) Rescue(ctx context.Context, namespace string) error {
	var entries v1alpha1.AuditEntryList
	err := t.Client.List(ctx, &entries, client.InNamespace(namespace))
	for i := range entries.Items {
		err = errors.Join(err, Move(ctx, t.Client, &entries.Items[i], &entries.Items[i].ObjectMeta, t.Home))
	}
	if err != nil {
		return fmt.Errorf("saving the entries of namespace %s: %w", namespace, err)
	}
	return nil
}

// Move puts a record, whose metadata is given too, into the namespace home.
func Move(ctx context.Context, writer client.Writer, record client.Object, metadata *metav1.ObjectMeta, home string) error {
	original, _ := record.DeepCopyObject().(client.Object)
	*metadata = metav1.ObjectMeta{Namespace: metadata.Namespace, Name: metadata.Namespace + "." + metadata.Name, Labels: maps.Clone(metadata.Labels)}
	delete(metadata.Labels, v1alpha1.LabelSeal) // It has the old UID.
	rehome(record, home)
	if err := client.IgnoreAlreadyExists(writer.Create(ctx, record)); err != nil {
		return err
	}
	return client.IgnoreNotFound(writer.Delete(ctx, original))
}
