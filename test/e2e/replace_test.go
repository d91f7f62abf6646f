package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// wantChanges waits until the only window of a shop has these changes, each as "PATH OUTCOME", and no other.
func (w *world) wantChanges(t *testing.T, s *shop, want ...string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		var records v1alpha1.BreakGlassList
		cluster.Must(t, w.Client.List(t.Context(), &records, client.InNamespace(s.Namespace)))
		var got []string
		for _, change := range records.Items[0].Status.Changes {
			got = append(got, change.Path+" "+string(change.Outcome))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the record has %q, want %q", got, want)
		}
		return nil
	})
}

// kustomize-controller 122
func TestAFieldThatCannotBeEditedIsFixedByReplacingItsObject(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		s := w.shopOf(t, engine, "{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {level: info, password: hunter2}}")
		w.guardCreates(t, s, "deny")
		expect(t, s.responder, allow, "kubectl gitonly break-glass configmap/frozen --reason INC-42")
		file := w.WriteFile(t, "frozen-*.yaml", []byte(s.responder.Shell(t, "kubectl get configmap/frozen -o yaml | sed 's/level: info/level: debug/'").Must(t).Stdout))

		// These are the two steps of kubectl replace --force, with time for the guard to see that the object is gone.
		expect(t, s.responder, allow, "kubectl delete configmap/frozen && sleep 2")
		if record := w.Admin.Shell(t, "kubectl get breakglasses -o yaml -n "+s.Namespace).Must(t).Stdout; strings.Contains(record, "hunter2") || !strings.Contains(record, "info") {
			t.Errorf("want the deleted object in the record, without its password:\n%s", record)
		}
		expect(t, s.responder, allow, "kubectl create --field-manager=kubectl-replace -f "+file)
		w.wantChanges(t, s, "data.level Held")

		s.Sync(t)
		expect(t, s.responder, allow, "kubectl get configmap/frozen -o yaml", "level: debug")
		w.wantChanges(t, s, "data.level Held")
	})
}

func TestAReplacementThatEndsItsWindowStillGoesToGit(t *testing.T) {
	i := underOneEngine(t, "Service/checkout")
	i.run("kubectl gitonly break-glass service/checkout --reason INC-42")
	fixed := i.Manifests().Only(t, "Service/checkout").Patch(t, "Service/checkout", "spec: {publishNotReadyAddresses: true}")
	i.run("kubectl replace --force -f "+i.world.WriteFile(t, "service-*.yaml", []byte(fixed.YAML(t))), "the window ends with this object")

	// The Service has another cluster IP, which is no part of the fix.
	i.world.wantChanges(t, i.shop, "spec.publishNotReadyAddresses Unsettled")
	if status := i.run("kubectl gitonly status"); strings.Contains(status, "kubectl delete") {
		t.Errorf("status offers to delete what Git has:\n%s", status)
	}
	dir := i.gitCheckout(map[string]string{"prod/shop.yaml": i.Manifests().YAML(t)})
	i.run("kubectl gitonly patch --commit --write " + dir)
	if shown := i.run("git -C "+dir+" show", "+  publishNotReadyAddresses: true"); strings.Contains(shown, "new file") {
		t.Errorf("the Service was added a second time:\n%s", shown)
	}
}
