//go:build linux

package bench

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const (
	spokeCount = 20
	// fleetResources is how many objects each Application lists.
	fleetResources = 10
	// changes is how many Applications are changed to time their mirrors.
	changes = 500
)

// fleet is a hub whose spokes share one API server. Each has a Secret, a connection and a Hub of its own.
type fleet struct {
	hub    *world
	spokes *cluster.Cluster
	argoCD client.Client
	link   *cluster.Replica
	size   int
}

// BenchmarkLink measures how soon a hub's changes reach its spokes, and what that costs.
func BenchmarkLink(b *testing.B) {
	const applications = 2000
	f := newFleet(b)
	f.growTo(b, applications/10)
	few := mebibytes(b, f.link.Process(), peakResident)
	f.growTo(b, applications)
	what := fmt.Sprintf("Link: %d Applications over %d spokes", applications, spokeCount)
	// The API server counts a write only after a watch has shown it, so the count starts before the changes, which need one each.
	mirrors := f.writes(b, "mirrors") + changes
	results.amount(what+", from a change to its mirror, 99th percentile", f.delay(b, "one").Seconds()*1000, " ms", 5000)

	const quiet = 30 * time.Second
	heartbeats := f.writes(b, "hubs")
	time.Sleep(quiet)
	results.amount(what+", mirrors written in 30 quiet seconds", f.writes(b, "mirrors")-mirrors, "", 0)
	results.amount(what+", heartbeats for each spoke in those", (f.writes(b, "hubs")-heartbeats)/spokeCount, "", quiet.Seconds()/5+1)

	f.addHungSpoke(b)
	results.amount(what+", the same percentile beside a spoke that hangs", f.delay(b, "two").Seconds()*1000, " ms", 5000)
	many := mebibytes(b, f.link.Process(), peakResident)
	results.amount(what+", peak memory", many, " MiB", 200)
	results.amount(fmt.Sprintf("Link: %d Applications, peak memory", applications/10), few, " MiB", noTarget)
}

// BenchmarkLargeLink measures the link's memory at ten times the Applications of BenchmarkLink.
func BenchmarkLargeLink(b *testing.B) {
	const applications = 20_000
	f := newFleet(b)
	f.growTo(b, applications)
	results.amount(fmt.Sprintf("Link: %d Applications, peak memory", applications), mebibytes(b, f.link.Process(), peakResident), " MiB", 2000)
}

func newFleet(t cluster.T) *fleet {
	t.Helper()
	f := &fleet{hub: newWorld(t, cluster.Options{}), spokes: cluster.Start(t, cluster.Options{})}
	f.hub.guard.Upgrade(t, cluster.WithLink())
	f.spokes.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"replicas": 1, "resources": cluster.Values{"limits": cluster.Values{"memory": "2Gi"}}}})
	manager := f.spokes.ArgoCDManager(t)
	for i := range spokeCount {
		cluster.Must(t, f.hub.Client.Create(t.Context(), manager.ClusterSecret(t, fmt.Sprint("spoke-", i))))
	}
	f.argoCD, f.link = f.hub.gitops.ApplicationController.Client(t), f.hub.guard.RunLink(t)
	return f
}

func fleetApplication(t cluster.T, name, spoke string) *standin.Object {
	app := application(name, fleetResources)
	cluster.Must(t, unstructured.SetNestedStringMap(app.Object, map[string]string{"name": spoke, "namespace": name}, "spec", "destination"))
	return app
}

// growTo returns when every Application has its mirror.
func (f *fleet) growTo(t cluster.T, size int) {
	t.Helper()
	var creating errgroup.Group
	creating.SetLimit(atOnce)
	for ; f.size < size; f.size++ {
		app := fleetApplication(t, fmt.Sprint("team-", f.size), fmt.Sprint("spoke-", f.size%spokeCount))
		creating.Go(func() error { return f.argoCD.Create(t.Context(), app) })
	}
	cluster.Must(t, creating.Wait())
	cluster.EventuallyWithin(t, 10*cluster.Patience, func() error {
		var page v1alpha1.MirrorList
		cluster.Must(t, f.spokes.Client.List(t.Context(), &page, client.Limit(1)))
		if page.RemainingItemCount == nil || *page.RemainingItemCount != int64(size-1) {
			return fmt.Errorf("not all of %d Applications are mirrored", size)
		}
		return nil
	})
}

// delay changes Applications, 25 in a second, and returns the 99th percentile of how long their mirrors took.
func (f *fleet) delay(t cluster.T, revision string) time.Duration {
	t.Helper()
	const period = time.Second / 25
	watcher, err := client.NewWithWatch(f.spokes.Admin.Config(), client.Options{Scheme: f.spokes.Client.Scheme()})
	cluster.Must(t, err)
	var page v1alpha1.MirrorList
	cluster.Must(t, watcher.List(t.Context(), &page, client.Limit(1)))
	events, err := watcher.Watch(t.Context(), &v1alpha1.MirrorList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: page.ResourceVersion}})
	cluster.Must(t, err)
	defer events.Stop()

	var changing errgroup.Group
	began := time.Now()
	for i := range changes {
		changing.Go(func() error {
			time.Sleep(time.Until(began.Add(time.Duration(i) * period)))
			patch := fmt.Appendf(nil, `{"spec": {"source": {"targetRevision": "%s-%d"}}}`, revision, i)
			return f.argoCD.Patch(t.Context(), application(fmt.Sprint("team-", i*3), 0), client.RawPatch(types.MergePatchType, patch))
		})
	}
	delays := make([]time.Duration, changes)
	for limit := time.After(cluster.Patience); slices.Contains(delays, 0); {
		select {
		case <-limit:
			t.Fatalf("some changes never reached their mirrors")
		case event := <-events.ResultChan():
			var i int
			mirror, isMirror := event.Object.(*v1alpha1.Mirror)
			if !isMirror {
				t.Fatalf("the watch got %v", event.Object)
			}
			if _, err := fmt.Sscanf(mirror.Spec.Sources[0].Revision, revision+"-%d", &i); err == nil && delays[i] == 0 {
				delays[i] = time.Since(began.Add(time.Duration(i) * period))
			}
		}
	}
	cluster.Must(t, changing.Wait())
	slices.Sort(delays)
	return delays[changes*99/100]
}

// writes counts those that the spokes' API server has had for a resource.
func (f *fleet) writes(t cluster.T, resource string) (count float64) {
	t.Helper()
	metrics := (&world{Cluster: f.spokes}).apiServerMetrics(t)
	for _, verb := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		count += metrics.Sum("apiserver_request_total", "resource", resource, "verb", verb)
	}
	return count
}

// addHungSpoke adds one that takes connections and never answers, with a hundred Applications.
func (f *fleet) addHungSpoke(t cluster.T) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", f.spokes.NewAddress()+":16443")
	cluster.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	secret := f.spokes.ArgoCDManager(t).ClusterSecret(t, "hung")
	secret.StringData["server"] = "https://" + listener.Addr().String()
	cluster.Must(t, f.hub.Client.Create(t.Context(), secret))
	for i := range 100 {
		cluster.Must(t, f.argoCD.Create(t.Context(), fleetApplication(t, fmt.Sprint("stuck-", i), "hung")))
	}
	cluster.Eventually(t, func() error {
		if !strings.Contains(f.link.Log(), `"spoke":"hung"`) {
			return errors.New("the link has not tried the spoke that hangs")
		}
		return nil
	})
}
