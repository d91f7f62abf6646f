package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/installs"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// rosterCheck is how often the Roster is compared although no owner has come or gone, as for an engine that was removed.
const rosterCheck = 5 * time.Second

// Roster keeps the record of which owners this cluster has had, and of the hubs' accounts and writers in it.
type Roster struct {
	// Live does not read from a cache, and Bindings does.
	Live     client.Client
	Bindings client.Reader
	Cluster  func() ownership.Cluster

	HubWriters *HubWriters
	IsAllowed  func(context.Context, actor.User, authorizationv1.ResourceAttributes) (bool, error)

	mutex sync.Mutex
	// present names the catalog's owners, and departed has those that have gone since the last write. One may never have been on record.
	present   map[catalog.Key]string
	departed  map[string]bool
	isStale   bool
	checkedAt time.Time
}

// Saw is the catalog's OnChange.
func (r *Roster) Saw(key catalog.Key, digest any) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.present == nil {
		r.present, r.departed = map[catalog.Key]string{}, map[string]bool{}
	}
	owner, _ := digest.(*gitops.Owner)
	switch known := r.present[key] != ""; {
	case owner == nil && known:
		r.departed[r.present[key]] = true
		delete(r.present, key)
	case owner != nil && !known && ownership.IsMirrored(owner):
		r.present[key] = ownership.RosterKey(owner.Ref, owner.Mirrored.Spec.Hub)
	case owner != nil && !known:
		r.present[key] = ownership.RosterKey(owner.Ref, "")
	case key.Kind != rbacv1.ServiceAccountKind: // The catalog has only the accounts for hubs.
		return
	}
	r.isStale = true
}

// Keep is to be called often, once the catalog has been filled.
func (r *Roster) Keep(ctx context.Context) error {
	seen, dropSeen := r.HubWriters.pending()
	r.mutex.Lock()
	if !r.isStale && len(seen) == 0 && time.Since(r.checkedAt) < rosterCheck {
		r.mutex.Unlock()
		return nil
	}
	present, departed := slices.Collect(maps.Values(r.present)), maps.Clone(r.departed)
	r.isStale, r.checkedAt = false, time.Now()
	r.mutex.Unlock()

	cluster := r.Cluster()
	added, unchecked := r.newWriters(ctx, cluster, seen)
	err := r.write(ctx, cluster, present, departed, added)
	if err == nil && unchecked == nil {
		dropSeen()
	}

	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.isStale = r.isStale || err != nil; err == nil {
		maps.DeleteFunc(r.departed, func(key string, _ bool) bool { return departed[key] })
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		err = nil // Another replica was first, or the CRD is missing, which is reported elsewhere.
	}
	if err = errors.Join(err, unchecked); err != nil {
		return fmt.Errorf("keeping the Roster: %w", err)
	}
	return nil
}

func (r *Roster) write(ctx context.Context, cluster ownership.Cluster, present []string, departed map[string]bool, added []v1alpha1.HubWriter) error {
	running, err := installs.Running(ctx, r.Bindings, cluster.View)
	if err != nil {
		return err
	}
	counts := func(key string) bool {
		if _, hub, isMirrored := strings.Cut(key, "@"); isMirrored {
			return slices.ContainsFunc(cluster.Hubs(), func(linked *ownership.Hub) bool { return linked.ID == hub })
		}
		return slices.ContainsFunc(engines.OwnerKinds, func(kind *gitops.OwnerKind) bool {
			return strings.HasPrefix(key, kind.Kind+"/") && running[kind.Engine.Name()]
		})
	}
	before, hubAccounts := cluster.Roster(), installs.HubAccounts(cluster.Catalog)
	ended := r.endedNamespaces(ctx, cluster, slices.Concat(before.HubWriters, added))
	// Even an empty Roster is written, since its age says since when the guard has watched.
	if before.UID != "" && maps.Equal(before.Owners, nextRoster(before.Owners, present, departed, counts)) && slices.Equal(before.HubAccounts, hubAccounts) &&
		slices.Equal(before.HubWriters, nextWriters(cluster, before.HubWriters, added, ended)) {
		return nil
	}
	record := &v1alpha1.Roster{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.RosterName}}
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(record), record); client.IgnoreNotFound(err) != nil {
		return err
	}
	record.Owners, record.HubAccounts = nextRoster(record.Owners, present, departed, counts), hubAccounts
	record.HubWriters = nextWriters(cluster, record.HubWriters, added, ended)
	record.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	if record.UID == "" {
		return r.Live.Create(ctx, record)
	}
	return r.Live.Update(ctx, record)
}

// nextRoster has only the owners that count: those of an engine that runs here, or of a hub that is linked.
func nextRoster(before map[string]string, present []string, departed map[string]bool, counts func(key string) bool) map[string]string {
	next, now := map[string]string{}, timetext.Format(time.Now())
	for key, goneAt := range before {
		next[key] = cmp.Or(goneAt, now)
	}
	for key := range departed {
		next[key] = now
	}
	for _, key := range present {
		next[key] = ""
	}
	maps.DeleteFunc(next, func(key, _ string) bool { return !counts(key) })
	if surplus := len(next) - v1alpha1.MostOnRoster; surplus > 0 {
		// An owner that is still here goes first, since it is listed again when it is seen to go.
		for _, key := range slices.SortedFunc(maps.Keys(next), func(a, b string) int { return cmp.Or(cmp.Compare(next[a], next[b]), cmp.Compare(a, b)) })[:surplus] {
			delete(next, key)
		}
	}
	return next
}
