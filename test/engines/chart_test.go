package engines

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gitonly.dev/gitonly/test/cluster"
)

func TestAnAdminDeploysTheChartWithArgoCDAndItStaysSynced(t *testing.T) {
	argoCDNeeds.check(t)
	inBothModes(t, func(t *testing.T, mode applyMode) {
		a := startArgoCD(t, newWorld(t))
		app := a.app(t, cluster.GuardName, a.git.newRepository(t, "charts"))
		cluster.Must(t, os.CopyFS(app.repo.path("prod"), os.DirFS(filepath.Join(cluster.Root(t), "charts", "gitonly"))))
		app.repo.commit(t)
		values, err := json.Marshal(cluster.HostValues())
		cluster.Must(t, err)
		a.Admin.Apply(t, application(t, app.name, app.repo, mode,
			fmt.Sprintf("spec: {destination: {namespace: %s}, source: {helm: {valuesObject: %s}}}", cluster.GuardNamespace, values)).YAML(t))
		app.waitUntilSynced(t)
		lastSync := func() string {
			live, err := app.read(t)
			cluster.Must(t, err)
			return field(live, "status", "sync", "status") + " since " + field(live, "status", "operationState", "startedAt")
		}
		before := lastSync()

		// The running guard writes its CA into the webhook configurations, and makes a Secret.
		guard := a.RunGuard(t)
		for range 3 {
			time.Sleep(2 * time.Second) // Self-heal's backoff.
			a.cli(t, "app", "get", app.name, "--hard-refresh").Must(t)
			if after := lastSync(); after != before {
				t.Fatalf("the Application was %s, and is now %s:\n%s", before, after, a.cli(t, "app", "diff", app.name))
			}
		}

		// A full sync must not wipe the CA, and the guard must protect other Applications.
		app.apply(t)
		app.waitUntilSynced(t)
		guard.WaitUntilReachable(t)
		shop := a.deploy(t, uniqueName("shop"), smallShop(t), mode)
		wantDenied(t, a.developer.Kubectl(t, "-n", shop.name, "scale", "deploy/checkout", "--replicas=10"), "Application argocd/"+shop.name)
	})
}
