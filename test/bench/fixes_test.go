//go:build linux

package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// BenchmarkWideWindow has a responder fix a thousand ConfigMaps under one window, one after the other. Each hundred
// is timed as a whole, so the writes that move changes into parts count too.
func BenchmarkWideWindow(b *testing.B) {
	const hundreds, warmUp = 10, 100
	w := newWorld(b, cluster.Options{})
	// Without this, the first hundred would pay for cold caches and connections.
	first := w.openWideWindow(b, "warm-up", warmUp)
	first.fix(b, 0, warmUp)
	first.responder.Shell(b, "kubectl gitonly close --yes").Must(b)
	first.reapply(b, warmUp)

	wide := w.openWideWindow(b, "wide", hundreds*100)
	usedCPU := func() time.Duration {
		return cpuTime(b, w.replica.Process()) + time.Duration(w.apiServerMetrics(b).Sum("process_cpu_seconds_total")*float64(time.Second))
	}
	var took, cpu, ofEngine []time.Duration
	for i := range hundreds {
		before := usedCPU()
		took = append(took, wide.fix(b, i*100, (i+1)*100))
		cpu = append(cpu, usedCPU()-before)
		if i == 0 || i == hundreds-1 {
			wide.reapply(b, 100) // The records learn of the first apply.
			ofEngine = append(ofEngine, wide.reapply(b, 100))
		}
	}
	b.Logf("Each hundred fixes took %v, with this CPU time: %v", took, cpu)
	results.ratio("One window: the fourth hundred fixes", took[3], "the first", took[0], 1.3)
	results.ratio("One window: the tenth hundred fixes", took[9], "the first", took[0], 1.3)
	results.ratio("One window: the tenth hundred, CPU of the guard and the API server", cpu[9], "the first", cpu[0], noTarget)
	results.ratio("One window: an engine's writes to 100 of 1,000 fixed objects", ofEngine[1], "of 100", ofEngine[0], 1.3)

	record, held := w.onlyWindowIn(b, wide.Namespace), 0
	cluster.Must(b, parts.Complete(b.Context(), w.Client, record))
	wide.reapply(b, hundreds*100)
	var live corev1.ConfigMapList
	cluster.Must(b, w.Client.List(b.Context(), &live, client.InNamespace(wide.Namespace)))
	for _, settings := range live.Items {
		if settings.Data["key"] == "fix" {
			held++
		}
	}
	results.amount("One window: of 1,000 fixes, refused, not recorded or not held", float64(hundreds*100-min(held, record.Outstanding())), "", 0)
}

// wideWindow is an app of ConfigMaps, under a window on all of them.
type wideWindow struct {
	*standin.App
	responder *cluster.User
	engine    client.Client
}

func (w *world) openWideWindow(t cluster.T, name string, objects int) wideWindow {
	t.Helper()
	var manifests standin.Manifests
	for i := range objects {
		manifests = append(manifests, standin.Parse(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-%d}, data: {key: git}}`, i))...)
	}
	app := w.gitops.Deploy(t, standin.Flux, name, manifests)
	responder := w.User(t, "oncall@example.com").Grant(t, name, cluster.Editor, cluster.Responder).In(t, name)
	responder.Shell(t, "kubectl gitonly break-glass --whole-namespace --reason INC-42").Must(t)
	return wideWindow{app, responder, w.gitops.KustomizeController.Client(t)}
}

func (w wideWindow) fix(t cluster.T, from, to int) time.Duration {
	t.Helper()
	responder, start := w.responder.Client(t), time.Now()
	for i := from; i < to; i++ {
		settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "settings-" + strconv.Itoa(i)}}
		err := responder.Patch(t.Context(), settings, client.RawPatch(types.MergePatchType, []byte(`{"data": {"key": "fix"}}`)), client.FieldOwner("kubectl-patch"))
		if err != nil {
			t.Logf("%v", err)
		}
	}
	return time.Since(start)
}

// reapply times Flux's apply of the first objects.
func (w wideWindow) reapply(t cluster.T, objects int) (took time.Duration) {
	t.Helper()
	for i := range objects {
		desired := w.Desired(t, "ConfigMap/settings-"+strconv.Itoa(i))
		manifest, err := desired.MarshalJSON()
		cluster.Must(t, err)
		start := time.Now()
		cluster.Must(t, w.engine.Patch(t.Context(), desired, client.RawPatch(types.ApplyPatchType, manifest), client.FieldOwner("kustomize-controller"), client.ForceOwnership))
		took += time.Since(start)
	}
	return took
}
