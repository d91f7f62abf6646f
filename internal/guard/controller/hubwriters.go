package controller

import (
	"context"
	"maps"
	"slices"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/slice"
)

// Anyone can write with an engine's field manager. So a writer counts only where it has rights, and each namespace has room of its own.
const (
	mostWritersEverywhere = 16
	mostWritersInOne      = 2
	// mostWriters keeps the Roster within etcd's limit. It does not bar one that counts everywhere.
	mostWriters = 1000
)

// HubWriters holds the writers that admission has seen until the Roster has them. Its zero value is ready for use.
type HubWriters struct {
	mutex sync.Mutex
	// waiting has one for each namespace. Any other is seen again at its next write.
	waiting map[string]*sighting
}

type sighting struct {
	v1alpha1.HubWriter

	user actor.User
}

// Saw returns at once.
func (h *HubWriters) Saw(writer v1alpha1.HubWriter, user actor.User) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.waiting == nil {
		h.waiting = map[string]*sighting{}
	}
	h.waiting[writer.Namespace] = &sighting{writer, user}
}

// pending returns the sightings, and a function that drops those which no later one has replaced.
func (h *HubWriters) pending() (seen []*sighting, drop func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	seen = slices.Collect(maps.Values(h.waiting))
	return seen, func() {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		for _, taken := range seen {
			if h.waiting[taken.Namespace] == taken {
				delete(h.waiting, taken.Namespace)
			}
		}
	}
}

// newWriters are those that the Roster lacks, each with the namespace in which it counts.
func (r *Roster) newWriters(ctx context.Context, cluster ownership.Cluster, seen []*sighting) (added []v1alpha1.HubWriter, err error) {
	for _, one := range seen {
		writer := one.HubWriter
		if covers(cluster.Roster().HubWriters, writer) || covers(added, writer) {
			continue
		}
		everywhere, err := r.IsAllowed(ctx, one.user, authorizationv1.ResourceAttributes{Verb: "patch", Group: writer.Object.Group, Resource: writer.Object.Resource})
		if err != nil {
			return nil, err
		}
		if everywhere {
			writer.Namespace = ""
		}
		if everywhere || writer.Namespace != "" {
			added = append(added, writer)
		}
	}
	return added, nil
}

func covers(writers []v1alpha1.HubWriter, seen v1alpha1.HubWriter) bool {
	return slices.ContainsFunc(writers, func(known v1alpha1.HubWriter) bool { return known.User == seen.User && known.CountsIn(seen.Namespace) })
}

// nextWriters drops those that have been explained since, and adds what there is room for.
func nextWriters(cluster ownership.Cluster, before, added []v1alpha1.HubWriter) []v1alpha1.HubWriter {
	next := slice.Without(before, cluster.IsExplained)
	for _, writer := range slice.Without(added, cluster.IsExplained) {
		beside := len(slice.Where(next, func(known v1alpha1.HubWriter) bool { return known.Namespace == writer.Namespace }))
		hasRoom := writer.Namespace == "" && beside < mostWritersEverywhere || beside < mostWritersInOne && len(next) < mostWriters
		if hasRoom && !covers(next, writer) {
			next = append(next, writer)
		}
	}
	return next
}
