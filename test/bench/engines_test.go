//go:build linux

package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// BenchmarkEngineUpdate compares an engine's update of a managed Deployment with its update of an unmanaged
// twin, as other teams' windows pile up.
func BenchmarkEngineUpdate(b *testing.B) {
	const updates, settledWindows = 1000, 990
	w := newWorld(b, cluster.Options{})
	app := w.gitops.Deploy(b, standin.Flux, "shop", standin.Shop(b, "shop").Only(b, "Deployment/checkout"))
	managed, twin := app.Desired(b, "Deployment/checkout"), app.Desired(b, "Deployment/checkout")
	twin.SetName("twin")
	twin.SetLabels(nil)
	update := w.applier(b)
	measure := func(what string) {
		updateManaged, updateTwin := func() error { return update(managed) }, func() error { return update(twin) }
		interleaved(b, updates/10, updateManaged, updateTwin)
		reviews := w.guardCalls(b)
		ofManaged, ofTwin := interleaved(b, updates, updateManaged, updateTwin)
		if calls := w.guardCalls(b) - reviews; calls > 0 {
			b.Errorf("the guard was called %.0f times", calls)
		}
		results.ratio("Latency: an engine's update"+what, ofManaged, "unmanaged twin", ofTwin, 1.05)
	}

	measure("")
	first := w.openLargeWindow(b, "first")
	w.openLargeWindow(b, "second")
	w.openLargeWindow(b, "third")
	measure(", 3 large windows open")

	size := w.copyWindow(b, first.settle(b), settledWindows)
	what := fmt.Sprintf("%d settled windows of %d KB", settledWindows, size/1000)
	measure(", " + what)
	results.amount("Memory: "+what+", peak", mebibytes(b, w.replica.Process(), peakResident), " MiB", 100)
	w.replica.Kill()
	w.replica.Start(b)
	time.Sleep(5 * time.Second) // Every chore has had a turn by then.
	results.amount("Memory: "+what+", peak at start", mebibytes(b, w.replica.Process(), peakResident), " MiB", 100)
}

// BenchmarkSync compares two clusters that differ only in having the webhook configurations.
func BenchmarkSync(b *testing.B) {
	const objects, syncs = 500, 5
	with, without := newWorld(b, cluster.Options{}), newWorld(b, cluster.Options{})
	without.Admin.Kubectl(b, "delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all").Must(b)
	syncer := func(w *world) func() error {
		app := w.gitops.Deploy(b, standin.Flux, "shop", standin.Shop(b, "shop").Only(b, "Deployment/checkout"))
		deployment, update := app.Desired(b, "Deployment/checkout"), w.applier(b)
		return func() error {
			for i := range objects {
				deployment.SetName("service-" + strconv.Itoa(i))
				if err := update(deployment); err != nil {
					return err
				}
			}
			return nil
		}
	}
	syncWith, syncWithout := syncer(with), syncer(without)
	interleaved(b, 1, syncWith, syncWithout) // This creates them.
	reviews, matched := with.guardCalls(b), with.entriesMatched(b)
	guarded, plain := interleaved(b, syncs, syncWith, syncWithout)
	if with.entriesMatched(b) < matched+objects*syncs {
		b.Fatal("the webhooks were not in force")
	}
	what := fmt.Sprintf("a sync of %d Deployments", objects)
	results.ratio("Latency: "+what, guarded, "no webhooks", plain, 1.25)
	results.amount("Calls to the guard in "+what, (with.guardCalls(b)-reviews)/syncs, "", 0)

	with.guard.Pin(with.replica) // It stays in the Service while it hangs.
	hung, healthy := interleaved(b, syncs, func() error {
		with.replica.Freeze(b)
		defer with.replica.Thaw(b)
		return syncWith()
	}, syncWith)
	results.ratio("Latency: "+what+", while the guard hangs", hung, "a healthy guard", healthy, 1.1)
}

// BenchmarkBesideFixes compares an engine's update in an app that holds many fixes with that in the same app of a cluster with none.
func BenchmarkBesideFixes(b *testing.B) {
	const fixes, updates = 400, 1000
	manifests := standin.Shop(b, "shop").Only(b, "Deployment/checkout")
	for i := range fixes {
		manifests = manifests.With(b, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-%d}, data: {key: git}}`, i))
	}
	updater := func(w *world) func() error {
		deployment, update := w.gitops.Deploy(b, standin.Flux, "shop", manifests).Desired(b, "Deployment/checkout"), w.applier(b)
		return func() error { return update(deployment) }
	}
	with := newWorld(b, cluster.Options{})
	updateWith, updateWithout := updater(with), updater(newWorld(b, cluster.Options{}))

	responder := with.User(b, "oncall@example.com").Grant(b, "shop", cluster.Editor, cluster.Responder).In(b, "shop")
	responder.Shell(b, "kubectl gitonly break-glass --app shop --reason INC-42").Must(b)
	hands := client.WithFieldOwner(responder.Client(b), "kubectl-patch")
	for i := range fixes {
		settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "settings-" + strconv.Itoa(i)}}
		cluster.Must(b, hands.Patch(b.Context(), settings, client.RawPatch(types.MergePatchType, []byte(`{"data": {"key": "fix"}}`))))
	}
	interleaved(b, updates/10, updateWith, updateWithout)
	beside, alone := interleaved(b, updates, updateWith, updateWithout)
	results.ratio(fmt.Sprintf("Latency: an engine's update in an app that holds %d fixes", fixes), beside, "no fixes", alone, 1.2)
}

// applier applies a Deployment as Flux does, each time with a new value in its pod template.
func (w *world) applier(t cluster.T) func(*standin.Object) error {
	t.Helper()
	flux, commit := w.gitops.KustomizeController.Client(t), 0
	return func(deployment *standin.Object) error {
		commit++
		cluster.Must(t, unstructured.SetNestedField(deployment.Object, strconv.Itoa(commit), "spec", "template", "metadata", "annotations", "commit"))
		manifest, err := deployment.MarshalJSON()
		cluster.Must(t, err)
		return flux.Patch(t.Context(), deployment.DeepCopy(), client.RawPatch(types.ApplyPatchType, manifest),
			client.FieldOwner("kustomize-controller"), client.ForceOwnership)
	}
}
