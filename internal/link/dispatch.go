package link

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
)

// A mirror also depends on Secrets, settings and other owners. All are looked at again this often, and sooner once one may have changed.
const (
	surveyEvery  = 10 * time.Second
	surveyAtMost = 2 * time.Second
)

// dispatcher hands each owner to the goroutine of its spoke. It never calls a spoke.
type dispatcher struct {
	*Link

	settings *config.Config
	routes   *routes
	spokes   map[v1alpha1.SpokeSpec]*spoke
	running  *sync.WaitGroup

	surveyedAt  time.Time
	needsSurvey bool
}

func (d *dispatcher) run(ctx context.Context) {
	ticks := time.NewTicker(surveyAtMost / 4)
	defer ticks.Stop()
	for first := true; ctx.Err() == nil; first = false {
		if since := time.Since(d.surveyedAt); since > surveyEvery || d.needsSurvey && since > surveyAtMost {
			if !first {
				if err := d.readHub(ctx); err != nil && ctx.Err() == nil {
					d.log.ErrorContext(ctx, "reading the routes to the spokes", "error", err)
				}
			}
			d.survey(ctx)
		}
		_ = d.changes.each(func(key catalog.Key) error {
			d.notice(key)
			return nil
		})
		select {
		case <-ctx.Done():
		case <-ticks.C:
		case <-d.changes.wake:
		}
	}
}

// readHub reads what no watch delivers.
func (d *dispatcher) readHub(ctx context.Context) error {
	settings, err := d.readSettings(ctx)
	if err != nil {
		return err
	}
	// A spoke whose last owner has gone is still linked, so that it can tell its orphans.
	var reported v1alpha1.SpokeList
	if err := d.hub.List(ctx, &reported); err != nil {
		return err
	}
	named := map[v1alpha1.SpokeSpec]bool{}
	for i := range reported.Items {
		named[reported.Items[i].Spec] = reported.Items[i].Spec.Secret != ""
	}
	for _, owner := range catalog.All[*gitops.Owner](d.watcher.Catalog) {
		if export := exportOf(owner); export != nil && export.destination.Cluster == "" {
			named[export.destination.SpokeSpec] = true
		}
	}
	maps.DeleteFunc(named, func(_ v1alpha1.SpokeSpec, isNamed bool) bool { return !isNamed })
	if err := d.routes.read(ctx, settings, slices.Collect(maps.Keys(named))); err != nil {
		return err
	}
	d.settings = settings
	for i := range reported.Items {
		if _, isKnown := d.routes.known[reported.Items[i].Spec]; !isKnown {
			err = errors.Join(err, client.IgnoreNotFound(d.hub.Delete(ctx, &reported.Items[i])))
		}
	}
	return err
}

// survey starts and stops the spokes' goroutines, and has every mirror checked.
func (d *dispatcher) survey(ctx context.Context) {
	d.surveyedAt, d.needsSurvey = time.Now(), false
	cluster := ownership.New(d.watcher.Catalog, d.settings, d.source)
	routeIDs := map[string]bool{}
	for spec := range d.routes.known {
		routeIDs[d.routeID(spec)] = true
	}
	d.view.Store(&view{cluster, cluster.Neighbourhood(), routeIDs})

	for spec, s := range d.spokes {
		if _, isKnown := d.routes.known[spec]; !isKnown {
			s.retire()
			delete(d.spokes, spec)
		}
	}
	var added []*spoke
	for spec, way := range d.routes.known {
		if d.spokes[spec] == nil {
			d.spokes[spec] = newSpoke(d.Link, spec)
			added = append(added, d.spokes[spec])
		}
		d.spokes[spec].route.Store(&way)
	}
	for _, owner := range cluster.Owners.All() {
		d.place(owner.Ref, owner)
	}
	for _, s := range added {
		d.running.Go(func() { s.run(ctx) })
	}
}

func (d *dispatcher) notice(key catalog.Key) {
	kind, ref := engines.AsOwner(v1alpha1.ObjectRef{Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
	if kind == nil {
		d.needsSurvey = d.needsSurvey || key.Kind != catalog.CRDs.Kind
		return
	}
	// An owner that comes or goes may name a new route, or be another's neighbour.
	d.needsSurvey = d.place(ref, d.view.Load().Owners.Get(ref)) || d.needsSurvey
}

// place takes an owner that is nil if it is gone. It reports whether that has changed spokes, or has yet to find one.
func (d *dispatcher) place(ref v1alpha1.OwnerRef, owner *gitops.Owner) (hasMoved bool) {
	var next *spoke
	if exportOf(owner) != nil {
		if spec, isRouted := d.routes.of(d.view.Load().View, owner); isRouted {
			next = d.spokes[spec]
		}
	}
	previous := d.spokeOf(ref)
	if next == nil {
		d.placed.Delete(ref)
	} else {
		d.placed.Store(ref, next)
		next.owners.add(ref)
	}
	if previous != nil && previous != next {
		previous.owners.add(ref)
	}
	return previous != next || next == nil && exportOf(owner) != nil && exportOf(owner).destination.Cluster == ""
}

// spokeOf is nil for an owner that deploys to no spoke.
func (l *Link) spokeOf(ref v1alpha1.OwnerRef) *spoke {
	placed, _ := l.placed.Load(ref)
	s, _ := placed.(*spoke)
	return s
}
