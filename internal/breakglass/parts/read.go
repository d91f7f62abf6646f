package parts

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
)

const getsAtOnce = 8

// Keys name the parts that a record lists.
func Keys(record *v1alpha1.BreakGlass) []types.NamespacedName {
	keys := make([]types.NamespacedName, len(record.Status.Parts))
	for i, summary := range record.Status.Parts {
		keys[i] = record.PartKey(summary)
	}
	return keys
}

// Get reads parts, and leaves out those that do not exist.
func Get(ctx context.Context, reader client.Reader, keys []types.NamespacedName) (Set, error) {
	found := make([]*v1alpha1.BreakGlassPart, len(keys))
	var group errgroup.Group
	group.SetLimit(getsAtOnce)
	for i, key := range keys {
		group.Go(func() error {
			part := &v1alpha1.BreakGlassPart{}
			if err := reader.Get(ctx, key, part); err == nil {
				found[i] = part
			} else if !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
				return fmt.Errorf("reading BreakGlassPart %s: %w", key, err)
			}
			return nil
		})
	}
	err := group.Wait()
	parts := Set{}
	for _, part := range found {
		if part != nil {
			parts.Add(part)
		}
	}
	return parts, err
}

// Complete makes a record whole and upgrades it, in place, for a reader. Parts that are gone, or that the reader may not get, stay in
// Status.Parts: the caller must then show Missing.
func Complete(ctx context.Context, reader client.Reader, record *v1alpha1.BreakGlass) error {
	parts, err := Get(ctx, reader, Keys(record))
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	*record = *Whole(record, parts)
	breakglass.Upgrade(record)
	return nil
}

// List is a reader's List of windows, with Complete for each.
func List(ctx context.Context, reader client.Reader, list *v1alpha1.BreakGlassList, options ...client.ListOption) error {
	err := reader.List(ctx, list, options...)
	for i := 0; i < len(list.Items) && err == nil; i++ {
		err = Complete(ctx, reader, &list.Items[i])
	}
	return err
}

// Missing says which changes a completed record still lacks. It is empty if the record is whole.
func Missing(record *v1alpha1.BreakGlass) string {
	keys := Keys(record)
	if len(keys) == 0 {
		return ""
	}
	const mostNamed = 3
	var names []string
	for _, key := range keys[:min(len(keys), mostNamed)] {
		names = append(names, key.Name)
	}
	if more := len(keys) - mostNamed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("%d change(s) of window %s/%s are left out, because the BreakGlassParts that hold them are gone, or you may not get %s.%s: %s",
		record.ChangesInParts(), record.Namespace, record.Name, v1alpha1.ResourceBreakGlassParts, v1alpha1.Group, strings.Join(names, ", "))
}
