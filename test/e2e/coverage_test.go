package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// gapsAre waits until the report has gaps of just these causes, in order. One that goes on ends in "...".
func (w *world) gapsAre(t *testing.T, want ...string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		var got []string
		for _, gap := range auditAsJSON(t, w.Admin, "-A").Coverage[0].Gaps {
			if got = append(got, gap.Cause); gap.To.IsZero() {
				got[len(got)-1] += "..."
			}
		}
		if strings.Join(got, " ") != strings.Join(want, " ") {
			return fmt.Errorf("the gaps are %q, want %q", got, want)
		}
		return nil
	})
}

func TestATimeInWhichEditsCouldPassIsAGap(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"replicas": 1, "shutdownDelay": "0s"})
	s, admin := w.shopOf(t, standin.Flux, ""), w.Admin.In(t, cluster.GuardNamespace)
	cluster.Eventually(t, func() error { return admin.Shell(t, "kubectl get coverage/cluster").Err() })
	const altered = "webhooks-altered"

	t.Log("A selector that is there for a moment.")
	selector := `kubectl patch mutatingwebhookconfiguration/zz-gitonly -p 'webhooks: [{name: mutate.gitonly.dev, objectSelector: {matchLabels: %s}}]'`
	admin.Shell(t, fmt.Sprintf(selector+" && "+selector, "{a: b}", "null")).Must(t)
	w.gapsAre(t, altered)

	t.Log("A Service that leads nowhere.")
	service := admin.Shell(t, "kubectl get service/gitonly -o jsonpath={.spec.ports[0].port}").Must(t).Stdout
	port := `kubectl patch service/gitonly --type=json -p '[{"op": "replace", "path": "/spec/ports/0/port", "value": %s}]'`
	admin.Shell(t, fmt.Sprintf(port, "1443")).Must(t)
	w.guard.Pin(&cluster.Replica{}) // This closes the connections that are open.
	w.gapsAre(t, altered, "guard-unreachable...")
	w.waitForGauge(t, "gitonly_calls_arrive", 0)
	admin.Shell(t, fmt.Sprintf(port, service)).Must(t)
	w.guard.Pin(nil)
	w.gapsAre(t, altered, "guard-unreachable")

	t.Log("A value that leaves the app's Deployments out.")
	w.guard.Upgrade(t, cluster.Values{"webhook": cluster.Values{"apiGroups": []string{""}}})
	w.gapsAre(t, altered, "guard-unreachable", "misconfigured...")
	w.guard.Upgrade(t, cluster.Values{"mode": "warn", "webhook": cluster.Values{"apiGroups": []string{"*"}}})
	w.gapsAre(t, altered, "guard-unreachable", "misconfigured")

	t.Log("A restart of the only replica.")
	w.guard.Kill()
	w.guard.Start(t)
	w.gapsAre(t, altered, "guard-unreachable", "misconfigured", "guard-down")
	expect(t, w.Admin.In(t, s.Namespace), allow, "kubectl gitonly audit", "Coverage of gitonly-test: Nothing was being refused for", `left out managed objects of "apps"`)
}
