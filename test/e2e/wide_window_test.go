package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// wideShop is an app of ConfigMaps, under an open window on all of them.
type wideShop struct {
	*shop
	world *world
	// fixer is a responder other than the one who opened the window.
	fixer *cluster.User
}

func (w *world) newWideShop(t *testing.T, engine standin.Engine, objects int) wideShop {
	t.Helper()
	s := w.newShopWith(t, engine, func(standin.Manifests) (manifests standin.Manifests) {
		for i := range objects {
			manifests = manifests.With(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-%d}, data: {key: git}}`, i))
		}
		return manifests
	})
	s.responder.Shell(t, "kubectl gitonly break-glass --whole-namespace --reason INC-42").Must(t)
	return wideShop{s, w, w.User(t, s.Namespace+"-second@example.com").Grant(t, s.Namespace, cluster.Editor, cluster.Responder).In(t, s.Namespace)}
}

func (s wideShop) tryFix(t *testing.T, writer client.Client, number int) error {
	t.Helper()
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: fmt.Sprint("settings-", number)}}
	return writer.Patch(t.Context(), settings, client.RawPatch(types.MergePatchType, []byte(`{"data": {"key": "fix"}}`)), client.FieldOwner("kubectl-patch"))
}

func (s wideShop) fix(t *testing.T, user *cluster.User, from, to int) {
	t.Helper()
	writer := user.Client(t)
	for i := from; i < to; i++ {
		cluster.Must(t, s.tryFix(t, writer, i))
	}
}

func (s wideShop) wantFixed(t *testing.T, want int) {
	t.Helper()
	if got := strings.Count(s.responder.Kubectl(t, "get", "configmaps", "-o", "jsonpath={.items[*].data.key}").Must(t).Stdout, "fix"); got != want {
		t.Fatalf("%d ConfigMaps have the fix, want %d", got, want)
	}
}

func (s wideShop) head(t *testing.T) *v1alpha1.BreakGlass {
	t.Helper()
	var records v1alpha1.BreakGlassList
	cluster.Must(t, s.world.Client.List(t.Context(), &records, client.InNamespace(s.Namespace)))
	if len(records.Items) != 1 {
		t.Fatalf("there are %d windows", len(records.Items))
	}
	return &records.Items[0]
}

// waitFor waits for the window's state, as its head alone has it, and for how many changes have each confirmed outcome.
func (s wideShop) waitFor(t *testing.T, want string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		record, outcomes := s.head(t), map[string]int{}
		outstanding := record.Outstanding()
		cluster.Must(t, parts.Complete(t.Context(), s.world.Client, record))
		for _, change := range record.Status.Changes {
			if change.Confirmed() {
				outcomes[string(change.Outcome)+"/"+string(change.Cause)]++
			}
		}
		if got := fmt.Sprint(record.Status.State, " ", outcomes); got != want || outstanding != record.Outstanding() {
			return fmt.Errorf("the window is %s, and its head counts %d as outstanding; want %s", got, outstanding, want)
		}
		return nil
	})
}

func TestAWindowOverManyObjectsHoldsAndSettlesEachFix(t *testing.T) {
	t.Parallel()
	forEach(t, []standin.Engine{standin.ArgoCDClientSide, standin.Flux}, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		s := w.newWideShop(t, engine, 70)
		s.fix(t, s.fixer, 0, 5)
		s.fix(t, s.responder, 5, 70)
		if head := s.head(t); len(head.Status.Parts) != 2 || len(head.Status.Changes) != 20 {
			t.Fatalf("the head has %d parts and %d changes", len(head.Status.Parts), len(head.Status.Changes))
		}
		s.Sync(t)
		s.wantFixed(t, 70)
		s.waitFor(t, "Open map[Held/WindowOpen:70]")
		expect(t, s.responder, allow, "kubectl gitonly status -o json | grep -c '\"outcome\": \"Held\"' | grep -x 70")

		t.Log("Git takes one of the earliest fixes and overrides another. A responder undoes a third.")
		s.CommitPatch(t, "ConfigMap/settings-0", "data: {key: fix}")
		s.CommitPatch(t, "ConfigMap/settings-1", "data: {key: newer}")
		s.Sync(t)
		s.responder.Kubectl(t, "patch", "configmap/settings-2", "-p", `{"data": {"key": "git"}}`).Must(t)
		s.waitFor(t, "Open map[Held/WindowOpen:67 InGit/Committed:1 Overridden/Committed:1 Reverted/Edited:1]")
		if status := s.responder.Kubectl(t, "gitonly", "status").Must(t).Stdout; !strings.Contains(status, "Git brought a new value") {
			t.Errorf("status does not tell of the overridden fix:\n%s", status)
		}

		s.responder.Kubectl(t, "gitonly", "close", "--yes").Must(t)
		s.waitFor(t, "Unsettled map[InGit/Committed:1 Overridden/Committed:1 Reverted/Edited:1 Unsettled/Closed:67]")
		s.Sync(t)
		s.wantFixed(t, 1)
		s.waitFor(t, "Settled map[InGit/Committed:1 Overridden/Committed:1 Reverted/Closed:67 Reverted/Edited:1]")

		t.Log("Someone whose changes are all in a part cannot sign the window off.")
		signOff := "kubectl gitonly sign-off --comment fine --window " + s.head(t).Name
		if result := s.fixer.Grant(t, s.Namespace, cluster.Reviewer).Shell(t, signOff); !strings.Contains(result.Stderr, "wrote under this window") {
			t.Errorf("the sign-off was not refused for its author: %s", result)
		}
		w.User(t, s.Namespace+"-reviewer@example.com").Grant(t, s.Namespace, cluster.Reviewer).In(t, s.Namespace).Shell(t, signOff).Must(t)
	})
}

func TestPartsAreProtectedRestoredAndDeletedWithTheirWindow(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.newWideShop(t, standin.Flux, 40)
	s.fix(t, s.responder, 0, 40)
	s.waitFor(t, "Open map[Held/WindowOpen:40]")
	admin, name := w.Admin.In(t, s.Namespace), parts.Keys(s.head(t))[0].Name
	part := "breakglasspart/" + name
	expect(t, admin, deny, "kubectl patch "+part+` --type=json -p '[{"op": "remove", "path": "/changes/0"}]'`, "only the guard changes a record")
	expect(t, w.User(t, "reader@example.com").Grant(t, s.Namespace, cluster.Responder, cluster.Auditor, cluster.Reviewer).In(t, s.Namespace),
		"an error", "kubectl get "+part+" && kubectl delete "+part, "cannot delete")
	backup := func(what string) string {
		return admin.Shell(t, "kubectl get "+what+" -o yaml | grep -v '^  \\(uid\\|resourceVersion\\|creationTimestamp\\):'").Must(t).Stdout
	}
	ofPart, ofHead := backup(part), backup("breakglass/"+s.head(t).Name)

	t.Log("A part that is missing is named.")
	admin.Kubectl(t, "delete", part).Must(t)
	expectRecord(t, w, s.shop, "record-deleted", "deleted 25 change(s) of window")
	for _, verb := range []string{"status", "audit"} {
		if said := admin.Kubectl(t, "gitonly", verb).Must(t).Stderr; !strings.Contains(said, "25 change(s)") || !strings.Contains(said, name) {
			t.Errorf("%s says %q", verb, said)
		}
	}
	cluster.Eventually(t, func() error {
		return admin.Shell(t, "kubectl get events -A | grep BreakGlassIncomplete | grep "+name).Err()
	})

	t.Log("A copy of it does not become part of the guard's record. With a copy of that, the report has both, apart.")
	admin.KubectlWithInput(t, ofPart, "create", "-f", "-").Must(t)
	expect(t, admin, allow, "kubectl gitonly audit", "25 change(s)")
	admin.Kubectl(t, "delete", "breakglasses", "--all").Must(t)
	admin.KubectlWithInput(t, ofHead, "create", "-f", "-").Must(t)
	if report := auditAsJSON(t, admin); len(report.Windows) > 0 || len(report.Restored) != 1 || len(report.Restored[0].Window.Changes) != 40 {
		t.Errorf("the report is %+v", report)
	}

	t.Log("The guard's own parts go with their window.")
	s = w.newWideShop(t, standin.Flux, 40)
	s.fix(t, s.responder, 0, 40)
	s.waitFor(t, "Open map[Held/WindowOpen:40]")
	admin = w.Admin.In(t, s.Namespace)
	admin.Shell(t, "kubectl get breakglassparts -o name | grep . && kubectl delete breakglasses --all").Must(t)
	cluster.Eventually(t, func() error { return admin.Shell(t, "kubectl get breakglassparts 2>&1 | grep 'No resources'").Err() })

	t.Log("They outlive their namespace together.")
	s = w.newWideShop(t, standin.Flux, 40)
	s.fix(t, s.responder, 0, 40)
	s.waitFor(t, "Open map[Held/WindowOpen:40]")
	moved := &v1alpha1.BreakGlass{}
	key := client.ObjectKey{Namespace: cluster.GuardNamespace, Name: s.Namespace + "." + s.head(t).Name}
	w.User(t, "root@example.com", "system:masters", "gitonly:emergency").Kubectl(t, "delete", "namespace", s.Namespace, "--wait=false").Must(t)
	cluster.Eventually(t, func() error { return w.Client.Get(t.Context(), key, moved) })
	cluster.Must(t, parts.Complete(t.Context(), w.Client, moved))
	// The deletion of the namespace is a change too.
	if len(moved.Status.Changes) != 41 || moved.Outstanding() > 0 {
		t.Errorf("the moved window has %d changes, and %d are outstanding", len(moved.Status.Changes), moved.Outstanding())
	}
}

func TestACloseAmongManyFixesLosesNoneOfThem(t *testing.T) {
	t.Parallel()
	const writers, objects = 4, 100
	s := sharedWorld(t).newWideShop(t, standin.Flux, objects)
	admitted, halfway := make([]bool, objects), make(chan struct{})
	var writing sync.WaitGroup
	for first := range writers {
		writer := s.fixer.Client(t)
		writing.Go(func() {
			for i := first; i < objects; i += writers {
				if i == objects/2 {
					close(halfway)
				}
				admitted[i] = s.tryFix(t, writer, i) == nil
			}
		})
	}
	<-halfway
	target := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	cluster.Must(t, s.responder.Client(t).Patch(t.Context(), target, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"gitonly.dev/break-glass": null}}}`))))
	writing.Wait()

	fixed := len(slices.DeleteFunc(admitted, func(ok bool) bool { return !ok }))
	t.Logf("%d of %d fixes came before the close.", fixed, objects)
	s.wantFixed(t, fixed)
	s.waitFor(t, fmt.Sprintf("Unsettled map[Unsettled/Closed:%d]", fixed))
	var stored v1alpha1.BreakGlassPartList
	cluster.Must(t, s.world.Client.List(t.Context(), &stored, client.InNamespace(s.Namespace)))
	if listed := len(s.head(t).Status.Parts); listed == 0 || len(stored.Items) != listed {
		t.Errorf("the window lists %d parts, and there are %d", listed, len(stored.Items))
	}
}

func TestAReplicaWhoseCacheLacksThePartsStillHoldsTheirFixes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, nil)
	s := w.newWideShop(t, standin.Flux, 40)
	current, lagging := w.guard.Replicas()[0], w.guard.Replicas()[1]
	lagging.StopCacheOfWindows(t)
	w.guard.Pin(current)
	s.fix(t, s.responder, 0, 40)
	w.guard.Pin(lagging)
	s.Sync(t)
	s.wantFixed(t, 40)
}

func TestAWideWindowOfTheSecondReleaseGetsPartsOnlyOnceTheRolloutIsOver(t *testing.T) {
	t.Parallel()
	release := cluster.Release(t, cluster.SecondRelease)
	c := cluster.Start(t, cluster.Options{})
	w := &world{Cluster: c, gitops: standin.Install(t, c)}
	w.guard = c.InstallGuard(t, release)
	s := w.newWideShop(t, standin.Flux, 80)
	s.fix(t, s.responder, 0, 70)

	// No controller manager runs here, so the test reports the rollout as that would.
	report := func(status string) {
		w.Admin.In(t, cluster.GuardNamespace).Kubectl(t, "patch", "deployment/"+cluster.GuardName, "--subresource=status", "-p", `{"status": `+status+`}`).Must(t)
	}
	report(`{"replicas": 3, "updatedReplicas": 1}`)
	w.guard.UpgradeToCheckout(t)
	s.fix(t, s.responder, 70, 75)
	if head := s.head(t); len(head.Status.Changes) != 75 {
		t.Fatalf("a replica of the earlier release would see only %d of 75 changes", len(head.Status.Changes))
	}

	report(`{"replicas": 2, "updatedReplicas": 2}`)
	s.fix(t, s.responder, 75, 80)
	if head := s.head(t); len(head.Status.Changes) != 12 {
		t.Errorf("the head has %d changes, and %d parts", len(head.Status.Changes), len(head.Status.Parts))
	}
	s.Sync(t)
	s.wantFixed(t, 80)
	s.waitFor(t, "Open map[Held/WindowOpen:80]")
}
