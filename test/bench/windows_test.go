//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const writers, writesEach = 20, 10

// BenchmarkCrowd has twenty responders write under one window at once, through two replicas.
func BenchmarkCrowd(b *testing.B) {
	w := newWorld(b, cluster.Options{})
	w.guard.Upgrade(b, cluster.Values{"replicas": 2})
	for _, objects := range []int{writers, 1} {
		what := fmt.Sprintf("Crowd: %d writers on %d object(s)", writers, objects)
		times, slowest := w.crowd(b, objects), 2000.0
		if objects == 1 {
			slowest = noTarget // The API server admits conflicting writes again, in no fair order.
		}
		results.amount(what+", refused or not recorded", float64(writers*writesEach-len(times)), "", 0)
		results.amount(what+", slowest write", float64(slices.Max(times).Milliseconds()), " ms", slowest)
	}
}

// crowd returns how long each write took that was admitted, and is in the window's record.
func (w *world) crowd(t cluster.T, objects int) (times []time.Duration) {
	t.Helper()
	var manifests standin.Manifests
	for i := range objects {
		manifests = manifests.With(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-%d}, data: {%s}}`,
			i, numbered(`key-%d: git`, writers*writesEach)))
	}
	app := w.gitops.Deploy(t, standin.Flux, fmt.Sprintf("crowd-%d", objects), manifests)
	w.Admin.In(t, app.Namespace).Shell(t, "kubectl gitonly break-glass --whole-namespace --reason INC-42").Must(t)

	var responders []client.Client
	for i := range writers {
		responder := w.User(t, fmt.Sprintf("oncall-%d@example.com", i)).Grant(t, app.Namespace, cluster.Editor, cluster.Responder)
		responders = append(responders, client.WithFieldOwner(responder.Client(t), "kubectl-patch"))
	}
	var writing errgroup.Group
	took := make([]time.Duration, writers*writesEach)
	for i, responder := range responders {
		writing.Go(func() error {
			for key := i * writesEach; key < (i+1)*writesEach; key++ {
				settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: fmt.Sprintf("settings-%d", i%objects)}}
				start := time.Now()
				if err := responder.Patch(t.Context(), settings, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data": {"key-%d": "fix"}}`, key))); err != nil {
					t.Logf("%v", err)
				} else {
					took[key] = time.Since(start)
				}
			}
			return nil
		})
	}
	cluster.Must(t, writing.Wait())

	changes := w.onlyWindowIn(t, app.Namespace).Status.Changes
	for key, time := range took {
		if time > 0 && slices.ContainsFunc(changes, func(change v1alpha1.Change) bool {
			return slices.Equal(change.Steps, []string{"f:data", "f:key-" + strconv.Itoa(key)}) && change.Outcome == v1alpha1.OutcomeHeld
		}) {
			times = append(times, time)
		}
	}
	return times
}

func (w *world) onlyWindowIn(t cluster.T, namespace string) *v1alpha1.BreakGlass {
	t.Helper()
	var records v1alpha1.BreakGlassList
	cluster.Must(t, w.Client.List(t.Context(), &records, client.InNamespace(namespace)))
	if len(records.Items) != 1 {
		t.Fatalf("%s has %d windows", namespace, len(records.Items))
	}
	return &records.Items[0]
}

// largeWindow is an app in which a responder has changed every key of a ConfigMap.
type largeWindow struct {
	*world
	responder *cluster.User
	namespace string
}

func (w *world) openLargeWindow(t cluster.T, name string) largeWindow {
	t.Helper()
	const keys = 200
	w.gitops.Deploy(t, standin.Flux, name, standin.Parse(t, configMap(numbered(`"key-%d": "git"`, keys))))
	responder := w.User(t, "oncall@example.com").Grant(t, name, cluster.Editor, cluster.Responder).In(t, name)
	responder.Shell(t, "kubectl gitonly break-glass configmap/large --reason INC-42").Must(t)
	responder.Kubectl(t, "patch", "configmap/large", `--patch={"data": {`+numbered(`"key-%d": "fix"`, keys)+`}}`).Must(t)
	return largeWindow{w, responder, name}
}

func (l largeWindow) settle(t cluster.T) (record *v1alpha1.BreakGlass) {
	t.Helper()
	l.responder.Shell(t, "kubectl gitonly revert configmap/large && kubectl annotate configmap/large gitonly.dev/break-glass-").Must(t)
	cluster.Eventually(t, func() error {
		record = l.onlyWindowIn(t, l.namespace)
		if record.Status.State != v1alpha1.StateSettled || record.Status.Changes[0].Unconfirmed {
			return fmt.Errorf("the window is %s", record.Status.State)
		}
		return nil
	})
	return record
}

// copyWindow restores copies of a record, as from a backup, each about an object of its own. It returns their size in bytes.
func (w *world) copyWindow(t cluster.T, original *v1alpha1.BreakGlass, copies int) (size int) {
	t.Helper()
	var creating errgroup.Group
	creating.SetLimit(2)
	for i := range copies {
		record := original.DeepCopy()
		record.ObjectMeta = metav1.ObjectMeta{Namespace: original.Namespace, Name: "copy-" + strconv.Itoa(i), Labels: original.Labels}
		record.Spec.Target.Name, record.Spec.Target.UID = record.Name, types.UID(record.Name)
		for i := range record.Status.Changes {
			record.Status.Changes[i].Object = record.Spec.Target
		}
		creating.Go(func() error { return w.Client.Create(t.Context(), record) })
	}
	cluster.Must(t, creating.Wait())
	encoded, err := json.Marshal(original)
	cluster.Must(t, err)
	return len(encoded)
}
