package store

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/guard/audit"
)

// Rescue ends a terminating namespace's windows, and moves their records to the guard's namespace.
func (s *Store) Rescue(ctx context.Context, namespace string) error {
	var records v1alpha1.BreakGlassList
	err := s.options.Live.List(ctx, &records, client.InNamespace(namespace))
	for i := range records.Items {
		err = errors.Join(err, s.rescue(ctx, &records.Items[i]))
	}
	if err != nil {
		return fmt.Errorf("saving the windows of namespace %s: %w", namespace, err)
	}
	return nil
}

// rescue moves the head last, since a part is deleted once its head is gone.
func (s *Store) rescue(ctx context.Context, head *v1alpha1.BreakGlass) error {
	own, err := parts.Get(ctx, s.options.Live, parts.Keys(head))
	if err != nil {
		return err
	}
	joined := parts.Join(head, own, parts.Everything)
	ended, err := s.apply(joined.Record, nil, []breakglass.Event{breakglass.NamespaceDeleted{Name: head.Namespace}})
	if err != nil {
		return err
	}
	head, updates := joined.Split(ended)
	for _, update := range updates {
		own.Add(update.After)
	}
	for _, part := range own {
		if err := audit.Move(ctx, s.options.Live, part, &part.ObjectMeta, s.options.Home); err != nil {
			return err
		}
	}
	return audit.Move(ctx, s.options.Live, head, &head.ObjectMeta, s.options.Home)
}
