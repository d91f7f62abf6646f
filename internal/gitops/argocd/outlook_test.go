package argocd

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/gitopstest"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

// foresee is the outlook of a rollback of the Application shop, at noon on a Wednesday.
func foresee(t *testing.T, app string, others ...string) gitops.Outlook {
	t.Helper()
	var known []*fields.Object
	for _, other := range others {
		known = append(known, fieldstest.YAML(t, other))
	}
	return pauser{}.Foresee(gitopstest.View(Engine{}, known...), gitops.Intent{Owner: fieldstest.YAML(t, app), RollsBack: true, Now: time.Date(2026, 1, 7, 12, 0, 0, 0, time.UTC)})
}

func projectWith(name, windows string) string {
	return fmt.Sprintf("{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {namespace: argocd, name: %s}, spec: {syncWindows: [%s]}}", name, windows)
}

const shopInTeam = `{metadata: {namespace: argocd, name: shop},
  spec: {project: team, destination: {name: prod, namespace: web}, syncPolicy: {automated: {}}}}`

func TestWhichSyncWindowsStopARollback(t *testing.T) {
	const now, tonight = `schedule: "0 11 * * *", duration: 2h`, `schedule: "0 22 * * *", duration: 1h`
	const denied = `the deny window "0 11 * * *" of AppProject argocd/team blocks syncs until 2026-01-07T13:00:00Z`
	for name, test := range map[string]struct{ windows, obstacle, notice string }{
		"none":                          {"", "", ""},
		"a freeze by the app's name":    {"{kind: deny, applications: ['sh*'], " + now + "}", denied, denied},
		"by its namespace":              {"{kind: deny, applications: [other], namespaces: [web], " + now + "}", denied, denied},
		"by its cluster":                {"{kind: deny, clusters: [prod], " + now + "}", denied, denied},
		"one that needs both to match":  {"{kind: deny, andOperator: true, applications: [other], namespaces: [web], " + now + "}", "", ""},
		"one that selects nothing":      {"{kind: deny, " + now + "}", "", ""},
		"one that comes later":          {"{kind: deny, applications: ['*'], " + tonight + "}", "", ""},
		"one in another time zone":      {"{kind: deny, applications: ['*'], timeZone: Asia/Tokyo, schedule: '30 20 * * 3', duration: 1h}", "until 2026-01-07T12:30:00Z", "until"},
		"one whose periods overlap":     {"{kind: deny, applications: ['*'], schedule: '* 9-16 * * *', duration: 1h}", "until 2026-01-07T17:59:00Z", "until"},
		"one that allows a manual sync": {"{kind: deny, manualSync: true, applications: ['*'], " + now + "}", "", denied},
		"outside the allowed hours":     {"{kind: allow, applications: ['*'], " + tonight + "}", "opens at 2026-01-07T22:00:00Z", "opens at"},
		"inside them":                   {"{kind: allow, applications: ['*'], " + tonight + "}, {kind: allow, applications: ['*'], " + now + "}", "", ""},
		"a freeze inside them":          {"{kind: allow, applications: ['*'], " + now + "}, {kind: deny, applications: ['*'], " + now + "}", denied, denied},
		"one that cannot be read":       {"{kind: deny, applications: ['*'], schedule: never, duration: 1h}", "blocks every sync", "blocks every sync"},
	} {
		outlook := foresee(t, shopInTeam, projectWith("team", test.windows))
		if (outlook.Obstacle == nil) != (test.obstacle == "") || !strings.Contains(fmt.Sprint(outlook.Obstacle), test.obstacle) {
			t.Errorf("%s: the obstacle is %v, want %q", name, outlook.Obstacle, test.obstacle)
		}
		if notices := strings.Join(outlook.Notices, " "); (notices == "") != (test.notice == "") || !strings.Contains(notices, test.notice) {
			t.Errorf("%s: the notices are %q, want %q", name, notices, test.notice)
		}
	}
}

func TestAGlobalProjectsFreezeStopsARollback(t *testing.T) {
	outlook := foresee(t, shopInTeam, projectWith("team", ""), projectWith("everyone", "{kind: deny, applications: ['*'], schedule: '* * * * *', duration: 1h}"),
		`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: argocd, name: argocd-cm}, data: {globalProjects: "[{projectName: everyone, labelSelector: {}}]"}}`)
	if !strings.Contains(fmt.Sprint(outlook.Obstacle), "AppProject argocd/everyone") {
		t.Errorf("the obstacle is %v", outlook.Obstacle)
	}
}

func TestWhatElseIsNamedBeforeARollback(t *testing.T) {
	for app, want := range map[string]string{
		"{metadata: {annotations: {argocd.argoproj.io/skip-reconcile: 'true'}}}":                     "so Argo CD starts no sync of it",
		"{metadata: {annotations: {kargo.akuity.io/authorized-stage: 'shop:prod'}}}":                 `Kargo's stage "shop:prod" starts its syncs`,
		"{status: {operationState: {operation: {initiatedBy: {automated: true, username: robot}}}}}": `The controller "robot" starts its syncs`,
		"{spec: {syncPolicy: {automated: {enabled: false}}}}":                                        "stays as it is until someone syncs it",
		"{spec: {syncPolicy: {syncOptions: [Prune=confirm]}}}":                                       "prunes anything, it waits",
	} {
		if got := fmt.Sprint(foresee(t, app)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %q", app, got, want)
		}
	}
}

func TestAnOperationsMessageIsQuotedOnlyForTheNameOfWhatItWaitsFor(t *testing.T) {
	for message, want := range map[string]string{
		"waiting for healthy state of apps/Deployment/web and 2 more resources": "Argo CD is waiting for the healthy state of Deployment/web",
		"waiting for completion of hook batch/Job/migrate":                      "Argo CD is waiting for the completion of hook Job/migrate",
		"one or more objects failed to apply: password=example":                 "Argo CD is syncing",
	} {
		if got := activityOf(fieldstest.YAML(t, fmt.Sprintf("{phase: Running, message: %q}", message)).Value); got != want {
			t.Errorf("%q became %q, want %q", message, got, want)
		}
	}
}
