package windows_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/test/inmemory"
)

// record is a window on all of a namespace, in which the checkout was scaled.
func record(namespace, name, year string, from, to int) string {
	return fmt.Sprintf(`---
{apiVersion: gitonly.dev/v1alpha1, kind: BreakGlass, metadata: {namespace: %[1]s, name: %[2]s},
 spec: {scope: Namespace, target: {kind: Namespace, resource: namespaces, name: %[1]s, uid: uid-of-namespaces-%[1]s}, expiresAt: "%[3]s-01-01T00:00:00Z",
   grants: [{by: oncall, reason: "see https://oncall:hunter2@example.com", at: "2026-01-01T00:00:0%[4]dZ"}]},
 status: {changes: [{object: {group: apps, version: v1, kind: Deployment, resource: deployments, namespace: shop, name: checkout, uid: uid-of-deployments-checkout},
   at: "2026-01-01T00:00:0%[4]d.000000Z", path: spec.replicas, steps: [f:spec, f:replicas], before: "%[4]d", after: "%[5]d", outcome: Held}]}}
`, namespace, name, year, from, to)
}

func clientOf(t *testing.T, cluster *inmemory.Cluster, namespaces ...string) client.Client {
	t.Helper()
	cluster.GuardIsDown = true // So that the records stay as they are written here.
	user := inmemory.User{May: func(_, _, namespace string) bool {
		return len(namespaces) == 0 || slices.Contains(namespaces, namespace)
	}}
	scheme := runtime.NewScheme()
	err := v1alpha1.AddToScheme(scheme)
	api, failure := client.New(&rest.Config{Host: "http://127.0.0.1:0", Transport: cluster.As(user)}, client.Options{Scheme: scheme})
	if err := errors.Join(err, failure); err != nil {
		t.Fatal(err)
	}
	return api
}

func TestAUserSeesTheWindowsThatTheirRightsAllow(t *testing.T) {
	cluster := inmemory.New(t, record("shop", "own", "2126", 2, 3)+record("argocd", "engines", "2126", 1, 2)+record("pay", "others", "2126", 3, 4))
	for rights, want := range map[string]string{"": "engines own others false", "shop": "own true", "shop argocd": "engines own true"} {
		records, err := windows.Read(t.Context(), clientOf(t, cluster, strings.Fields(rights)...), "shop", time.Now())
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, window := range records.Windows {
			if names = append(names, window.Name); strings.Contains(window.Opening().Reason, "hunter2") {
				t.Errorf("a credential shows in %q", window.Opening().Reason)
			}
		}
		if got := strings.Join(append(names, fmt.Sprint(records.Partial)), " "); got != want {
			t.Errorf("with rights in %q, got %q, want %q", rights, got, want)
		}
	}
	cluster.Remove("breakglasses", "", "")
	if _, err := windows.Read(t.Context(), clientOf(t, cluster), "shop", time.Now()); !errors.Is(err, windows.ErrNotInstalled) {
		t.Errorf("with no CRD, got %v", err)
	}
}

func TestAnEditReachesBackToGitButOnlyItsLastWindowCanUndoIt(t *testing.T) {
	api := clientOf(t, inmemory.New(t, inmemory.Shop+record("shop", "first", "2026", 1, 2)+record("shop", "second", "2126", 2, 3)))
	records, err := windows.Read(t.Context(), api, "shop", time.Now())
	if err != nil {
		t.Fatal(err)
	}
	changes := windows.Outstanding(records.Windows[0])
	changed := records.Objects(t.Context(), api, changes)[0]
	if edits := changed.EditsSinceGit(); len(edits) != 1 || fmt.Sprint(edits[0].Before, edits[0].After) != "1 3" {
		t.Errorf("the edits are %+v", edits)
	}
	if undone := changed.Undo(t.Context(), api); len(undone) != 1 || !errors.Is(undone[0].Err, windows.ErrSuperseded) {
		t.Errorf("undoing the first window gives %+v", undone)
	}
	if holder := records.Holder(changes[0], nil); holder != records.Windows[1] {
		t.Errorf("the first window's change is held by %v", holder)
	}
}

func TestAnAppIsFoundInTheEnginesUsualNamespaceBySomeoneWhoMayNotSearch(t *testing.T) {
	cluster := inmemory.New(t, inmemory.Shop)
	for rights, want := range map[string]string{"": "[Application argocd/shop] false", "argocd": "[Application argocd/shop] true", "shop": "[] true"} {
		found, restricted, err := windows.FindOwners(t.Context(), clientOf(t, cluster, strings.Fields(rights)...), annotation.App{Name: "shop"}, "shop")
		if got := fmt.Sprint(found, restricted); got != want || err != nil {
			t.Errorf("with rights in %q, got %s and %v, want %s", rights, got, err, want)
		}
	}
}
