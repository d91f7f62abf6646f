package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
)

// Archive keeps a year of settled windows from filling the cache. Of a change that is over, the guard needs only
// to know that the field was Git's, or that a lost fix was made again. So the cache's copy of a settled record
// lacks those changes, and the archive has the last one of each field. Its zero value is ready for use.
type Archive struct {
	mutex sync.RWMutex
	// objects has each object's changes in the order of their fields.
	objects map[types.UID][]archived
}

type archived struct {
	// field is the change's steps, joined.
	field unique.Handle[string]
	// atMicro is the time of the change, in Unix microseconds.
	atMicro int64
	// settledAt is in Unix seconds.
	settledAt int64
	end       unique.Handle[ending]
}

// ending is what many changes have in common.
type ending struct {
	record  types.UID
	class   v1alpha1.Class
	outcome v1alpha1.Outcome
	cause   v1alpha1.Cause
}

// showsGitSetsIt is true of the changes that a later one of another class must not hide.
func (a archived) showsGitSetsIt() bool {
	end := a.end.Value()
	return end.class == v1alpha1.ClassDeclared || end.outcome == v1alpha1.OutcomeInGit
}

const (
	stepSeparator = "\x00"
	// recordsInPage bounds the memory that a list takes. A record can have a megabyte.
	recordsInPage = 20
)

// Compact is the cache's transform. It moves the finished changes of a settled record, or of a part in which
// nothing is outstanding, to the archive.
func (a *Archive) Compact(object any) (any, error) {
	now := time.Now()
	switch record := object.(type) {
	case *v1alpha1.BreakGlass:
		record.ManagedFields = nil
		if record.Status.State == v1alpha1.StateSettled {
			breakglass.Upgrade(record)
			record.Status.Changes = a.keep(record, record.Labels[v1alpha1.LabelRecentLoss] != "", now)
		}
	case *v1alpha1.BreakGlassPart:
		record.ManagedFields = nil
		// A part does not say whether its window is open, and an open one needs more of its changes.
		open := &v1alpha1.BreakGlass{ObjectMeta: record.ObjectMeta, Status: v1alpha1.BreakGlassStatus{Changes: record.Changes}}
		open.Spec.ExpiresAt = metav1.NewTime(now.Add(time.Hour))
		if open.Outstanding() == 0 {
			record.Changes = a.keep(open, breakglass.HasRecentLoss(open, now), now)
		}
	}
	return object, nil
}

// keep returns the changes that the cache still needs, and archives the others.
func (a *Archive) keep(record *v1alpha1.BreakGlass, lossesShown bool, now time.Time) []v1alpha1.Change {
	var kept []v1alpha1.Change
	for _, change := range record.Status.Changes {
		switch {
		case breakglass.IsPending(record, &change, now) || breakglass.AwaitsCommit(&change, now):
			kept = append(kept, change)
		case lossesShown && breakglass.IsLoss(&change):
			change.Before, change.After, change.Sources, change.Evidence = "", "", nil, v1alpha1.Evidence{}
			kept = append(kept, change)
		default:
			a.add(record.UID, &change)
		}
	}
	return kept
}

func (a *Archive) add(record types.UID, change *v1alpha1.Change) {
	added := archived{
		field: unique.Make(strings.Join(change.Steps, stepSeparator)), atMicro: change.At.UnixMicro(),
		end: unique.Make(ending{record, change.Class, change.Outcome, change.Cause}),
	}
	if change.SettledAt != nil {
		added.settledAt = change.SettledAt.Unix()
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.objects == nil {
		a.objects = map[types.UID][]archived{}
	}
	changes := a.objects[change.Object.UID]
	i, _ := slices.BinarySearchFunc(changes, added.field.Value(), func(other archived, field string) int { return strings.Compare(other.field.Value(), field) })
	for ; i < len(changes) && changes[i].field == added.field; i++ {
		if changes[i].showsGitSetsIt() == added.showsGitSetsIt() {
			if changes[i].atMicro <= added.atMicro {
				changes[i] = added
			}
			return
		}
	}
	a.objects[change.Object.UID] = slices.Insert(changes, i, added)
}

func (a *Archive) changesTo(object v1alpha1.ObjectRef) []*v1alpha1.Change {
	a.mutex.RLock()
	defer a.mutex.RUnlock()
	var changes []*v1alpha1.Change
	for _, change := range a.objects[object.UID] {
		if end, field := change.end.Value(), change.field.Value(); field != "" {
			changes = append(changes, &v1alpha1.Change{
				Object: object, Steps: strings.Split(field, stepSeparator), At: metav1.NewMicroTime(time.UnixMicro(change.atMicro)),
				Class: end.class, Outcome: end.outcome, Cause: end.cause, SettledAt: new(metav1.Unix(max(change.settledAt, change.atMicro/1e6), 0)),
			})
		}
	}
	return changes
}

// forget drops the changes of a record that has been deleted.
func (a *Archive) forget(deleted any) {
	if missed, ok := deleted.(toolscache.DeletedFinalStateUnknown); ok {
		deleted = missed.Obj
	}
	record, isRecord := deleted.(metav1.Object)
	if !isRecord {
		return
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for uid, changes := range a.objects {
		a.objects[uid] = slices.DeleteFunc(changes, func(change archived) bool { return change.end.Value().record == record.GetUID() })
	}
	maps.DeleteFunc(a.objects, func(_ types.UID, changes []archived) bool { return len(changes) == 0 })
}

// NewInformer is for the cache's option of that name. An informer decodes its whole first list before it
// transforms any of it, so the one for records is given a list that was compacted page by page.
func (a *Archive) NewInformer(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	switch kind.(type) {
	case *v1alpha1.BreakGlass, *v1alpha1.BreakGlassPart:
		whole := toolscache.ToListerWatcherWithContext(source)
		source = &toolscache.ListWatch{
			WatchFuncWithContext: whole.WatchWithContext,
			ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
				return a.listCompacted(ctx, whole)
			},
		}
	}
	return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
}

func (a *Archive) listCompacted(ctx context.Context, source toolscache.ListerWithContext) (runtime.Object, error) {
	all := &metav1.List{}
	for options := (metav1.ListOptions{Limit: recordsInPage}); ; {
		listed, err := source.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		page, err := meta.ListAccessor(listed)
		if err != nil {
			return nil, err
		}
		err = meta.EachListItem(listed, func(record runtime.Object) error {
			_, err := a.Compact(record) // It changes the record in place.
			all.Items = append(all.Items, runtime.RawExtension{Object: record})
			return err
		})
		all.ResourceVersion, options.Continue = page.GetResourceVersion(), page.GetContinue()
		if err != nil || options.Continue == "" {
			return all, err
		}
	}
}
