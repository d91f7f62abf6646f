//go:build linux

package bench

import (
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// BenchmarkUnmanagedUpdate compares two clusters that differ only in having the webhook configurations.
// With two, single requests can take turns.
func BenchmarkUnmanagedUpdate(b *testing.B) {
	const updates = 1500
	with, without := newWorld(b, cluster.Options{}), newWorld(b, cluster.Options{})
	without.Admin.Kubectl(b, "delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all").Must(b)
	updateWith, updateWithout := with.unmanagedUpdater(b), without.unmanagedUpdater(b)
	interleaved(b, updates/10, updateWith, updateWithout)

	calls, matchedWith, matchedWithout := with.guardCalls(b), with.entriesMatched(b), without.entriesMatched(b)
	filtered, plain := interleaved(b, updates, updateWith, updateWithout)
	if with.entriesMatched(b) < matchedWith+updates || without.entriesMatched(b) != matchedWithout {
		b.Fatal("the webhooks were not in force in just one of the clusters")
	}
	results.ratio("Latency: update of an unmanaged Deployment", filtered, "no webhooks", plain, 1.25)
	results.amount("Calls to the guard for those updates", with.guardCalls(b)-calls, "", 0)
}

// unmanagedUpdater creates a Deployment that no engine manages. Each call of update changes it, as a person.
func (w *world) unmanagedUpdater(t cluster.T) (update func() error) {
	t.Helper()
	person := w.User(t, "dev@example.com").Grant(t, "default", cluster.Editor).Client(t)
	deployment := &appsv1.Deployment{}
	manifest := standin.Shop(t, "default").Get(t, "Deployment/checkout")
	cluster.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, deployment))
	deployment.Namespace = "default"
	cluster.Must(t, person.Create(t.Context(), deployment))
	return func() error {
		deployment.Spec.Template.Spec.Containers[0].Env[0].Value = strconv.FormatInt(deployment.Generation, 10)
		return person.Update(t.Context(), deployment)
	}
}
