package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const firstRelease = cluster.FirstRelease

func TestAWindowOfTheFirstReleaseStillHoldsItsFixAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	release := cluster.Release(t, firstRelease)
	c := cluster.Start(t, cluster.Options{})
	w := &world{Cluster: c, gitops: standin.Install(t, c)}
	w.guard = c.InstallGuard(t, release)

	const (
		show = `kubectl get deploy/checkout secret/checkout -o go-template='{{range .items}}{{with .data}}{{index . "api-key" | base64decode}}{{end}}` +
			`{{with .spec}}{{.replicas}} {{range (index .template.spec.containers 0).env}}{{if eq .name "DEBUG"}}debug {{end}}{{end}}{{end}}{{end}}'`
		fixed = "9 debug example-value-two"
	)
	wantLive := func(t *testing.T, s *shop, want string) {
		t.Helper()
		if got := s.responder.Shell(t, show).Must(t).Stdout; got != want {
			t.Fatalf("under %s, %q is live, want %q", s.Engine, got, want)
		}
	}
	shops := map[standin.Engine]*shop{}
	for _, engine := range standin.Engines {
		s := w.newShopWith(t, engine, func(all standin.Manifests) standin.Manifests {
			return all.Only(t, "Deployment/checkout", "Secret/checkout")
		})
		expect(t, s.responder, allow, `kubectl annotate deploy/checkout secret/checkout gitonly.dev/break-glass=1h gitonly.dev/break-glass-reason=leak &&
			kubectl scale deploy/checkout --replicas=9 && kubectl set env deploy/checkout DEBUG=1 &&
			kubectl patch secret/checkout -p '{"stringData": {"api-key": "example-value-two"}}'`)
		s.SelfHeal(t)
		wantLive(t, s, fixed)
		shops[engine] = s
	}

	leaky := w.newShopWith(t, standin.Flux, func(all standin.Manifests) standin.Manifests { return all.Only(t, "Deployment/checkout") })
	leaky.developer.Kubectl(t, "set", "env", "deploy/checkout", "DB_PASSWORD=sesame-denied")
	expect(t, leaky.responder, allow, `kubectl annotate deploy/checkout gitonly.dev/break-glass=1h gitonly.dev/break-glass-reason='password=sesame-typed' &&
		kubectl set env deploy/checkout DB_PASSWORD=sesame-held`)
	waitForLeaks := func(want int) {
		t.Helper()
		cluster.Eventually(t, func() error {
			stored := c.Admin.Kubectl(t, "get", "breakglasses,auditentries", "-n", leaky.Namespace, "-o", "yaml").Must(t).Stdout
			leaks := regexp.MustCompile(`sesame-\w+`).FindAllString(stored, -1)
			if slices.Sort(leaks); len(slices.Compact(leaks)) != want || !strings.Contains(stored, "verdict: denied") {
				return fmt.Errorf("want a denial and %d credentials in\n%s", want, stored)
			}
			return nil
		})
	}
	waitForLeaks(3)

	w.guard.UpgradeToCheckout(t)

	t.Log("The records lose their credentials, and the fix is held by its hash.")
	waitForLeaks(0)
	leaky.Sync(t)
	if env := leaky.responder.Kubectl(t, "set", "env", "deploy/checkout", "--list").Must(t).Stdout; !strings.Contains(env, "sesame-held") {
		t.Errorf("the fix is gone:\n%s", env)
	}

	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		s := shops[engine]
		waitForOutcomes := func(want ...string) {
			t.Helper()
			cluster.Eventually(t, func() error {
				records := &v1alpha1.BreakGlassList{}
				cluster.Must(t, c.Client.List(t.Context(), records, client.InNamespace(s.Namespace)))
				var got []string
				for _, record := range records.Items {
					for _, change := range record.Status.Changes {
						got = append(got, string(change.Outcome)+"/"+string(change.Cause))
					}
				}
				if !slices.Equal(got, want) {
					return fmt.Errorf("replicas, DEBUG and api-key are %v, want %v", got, want)
				}
				return nil
			})
		}
		s.Sync(t)
		wantLive(t, s, fixed)
		waitForOutcomes("Held/WindowOpen", "Held/WindowOpen", "Held/WindowOpen")

		t.Log("The new release takes the window to its end.")
		s.CommitPatch(t, "Deployment/checkout", `spec: {replicas: 5, template: {spec: {containers: [{name: app, env: [{name: DEBUG, value: "1"}]}]}}}`)
		s.Sync(t)
		wantLive(t, s, "5 debug example-value-two")
		s.responder.Kubectl(t, "gitonly", "close", "secret/checkout", "--yes").Must(t)
		s.Sync(t)
		wantLive(t, s, "5 debug example-value-one")
		waitForOutcomes("Overridden/Committed", "InGit/Committed", "Reverted/Closed")
	})
}

// This needs no history. It shows that today's CRDs neither refuse nor prune what an earlier guard wrote.
func TestTheAPIServerKeepsAllOfAnEarlierReleasesRecords(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	files, err := filepath.Glob(filepath.Join(cluster.Root(t), "api/v1alpha1/testdata", firstRelease, "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no records: %v", err)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		cluster.Must(t, err)
		written := standin.Parse(t, string(content))[0]
		stored := written.DeepCopy()
		stored.SetNamespace("default")
		stored.SetResourceVersion("")
		cluster.Must(t, w.Client.Create(t.Context(), stored, client.DryRunAll, client.FieldValidation("Strict")))
		for _, part := range []string{"spec", "status"} {
			if !reflect.DeepEqual(stored.Object[part], written.Object[part]) {
				t.Errorf("the %s of %s is stored as %s", part, filepath.Base(file), standin.Field(stored, part))
			}
		}
	}
}
