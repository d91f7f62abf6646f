package controller

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Anyone can write with an engine's field manager. So a writer counts only where it has rights, and each namespace has room of its own.
const (
	mostWritersEverywhere = 64
	mostWritersInOne      = 2
	// These keep the Roster within etcd's limit, since a mark or a name can be of any length. The first bars no writer that counts everywhere.
	mostWriters   = 500
	largestWriter = 1000
)

// mostOwnersOfOne is how many of a user's owners are kept. A create is not repeated, so the sign must outlast the adoption of one app.
const mostOwnersOfOne = 16

const renewWritersAfter = 6 * time.Hour

// HubWriters holds the writers that admission has seen until the Roster has them. Its zero value is ready for use.
type HubWriters struct {
	mutex sync.Mutex
	// waiting has the last one of each room, since one is enough to keep that namespace.
	waiting map[room]*sighting
}

// room is where writers compete for a place. A linked hub's create must not displace another's, since its mirror will soon end it.
type room struct {
	namespace   string
	mayBeLinked bool
}

func roomOf(writer v1alpha1.HubWriter) room { return room{writer.Namespace, writer.MayBeLinked} }

type sighting struct {
	v1alpha1.HubWriter

	user actor.User
}

// Saw returns at once.
func (h *HubWriters) Saw(writer v1alpha1.HubWriter, user actor.User) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.waiting == nil {
		h.waiting = map[room]*sighting{}
	}
	// Flux sends a dry run before each write, and more after it.
	if earlier := h.waiting[roomOf(writer)]; earlier == nil || earlier.Until != nil || writer.Until == nil {
		h.waiting[roomOf(writer)] = &sighting{writer, user}
	}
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
			if h.waiting[roomOf(taken.HubWriter)] == taken {
				delete(h.waiting, roomOf(taken.HubWriter))
			}
		}
	}
}

// newWriters are those that the Roster lacks or must renew, each with the namespace in which it counts. After an error, some may be missing.
func (r *Roster) newWriters(ctx context.Context, cluster ownership.Cluster, seen []*sighting) (added []v1alpha1.HubWriter, err error) {
	for _, one := range seen {
		writer := one.HubWriter
		if covers(cluster.Roster().HubWriters, writer) || covers(added, writer) || len(plain.JSON(writer)) > largestWriter {
			continue
		}
		everywhere, err := r.IsAllowed(ctx, one.user, authorizationv1.ResourceAttributes{Verb: "patch", Group: writer.Object.Group, Resource: writer.Object.Resource})
		if err != nil {
			return added, err
		}
		if everywhere && !writer.MayBeLinked {
			writer.Namespace = ""
		}
		if everywhere || writer.Namespace != "" {
			added = append(added, writer)
		}
	}
	return added, nil
}

// covers reports whether a sighting is no news.
func covers(writers []v1alpha1.HubWriter, seen v1alpha1.HubWriter) bool {
	alike := slice.Where(writers, func(known v1alpha1.HubWriter) bool {
		lasts := known.Until == nil || seen.Until != nil && seen.Until.Sub(known.Until.Time) < renewWritersAfter
		return known.User == seen.User && lasts && (known.CountsIn(seen.Namespace) || sharesRoom(known, seen))
	})
	isFull := len(alike) >= mostOwnersOfOne || len(slice.Without(alike, countsEverywhere)) >= mostWritersInOne
	return isFull || slices.ContainsFunc(alike, func(known v1alpha1.HubWriter) bool { return sharesOwner(known, seen) })
}

func countsEverywhere(writer v1alpha1.HubWriter) bool { return writer.CountsIn("") }

// sharesOwner goes by the object where the owner has no name.
func sharesOwner(a, b v1alpha1.HubWriter) bool {
	return a.Owner == b.Owner && (a.Owner.Name != "" || a.Object.SameName(b.Object))
}

func sharesRoom(a, b v1alpha1.HubWriter) bool { return roomOf(a) == roomOf(b) }

// endedNamespaces are those of the writers that the API server says are gone. The catalog may lag behind a hub that makes one and fills it.
func (r *Roster) endedNamespaces(ctx context.Context, cluster ownership.Cluster, writers []v1alpha1.HubWriter) map[string]bool {
	ended := map[string]bool{}
	for _, writer := range writers {
		if name := writer.Namespace; name != "" && !ended[name] && !cluster.HasNamespace(name) {
			ended[name] = apierrors.IsNotFound(r.Live.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{}))
		}
	}
	return ended
}

// nextWriters drops those that are obsolete, and adds what there is room for.
func nextWriters(cluster ownership.Cluster, before, added []v1alpha1.HubWriter, endedNamespaces map[string]bool) []v1alpha1.HubWriter {
	isObsolete := func(writer v1alpha1.HubWriter) bool {
		return endedNamespaces[writer.Namespace] || cluster.IsObsolete(writer)
	}
	next := slice.Without(before, isObsolete)
	for _, writer := range slice.Without(added, isObsolete) {
		if covers(next, writer) {
			continue
		}
		next = slice.Without(next, func(known v1alpha1.HubWriter) bool {
			return known.User == writer.User && sharesOwner(known, writer) && sharesRoom(known, writer)
		})
		beside := len(slice.Where(next, func(known v1alpha1.HubWriter) bool { return sharesRoom(known, writer) }))
		if countsEverywhere(writer) && beside < mostWritersEverywhere || beside < mostWritersInOne && len(next) < mostWriters {
			next = append(next, writer)
		}
	}
	return next
}
