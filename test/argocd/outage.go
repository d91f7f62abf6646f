package argocd

import (
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// Attempt returns when Argo CD has seen the latest commit and has no sync running, whether or not the last one failed.
func (a *App) Attempt(t cluster.T) {
	t.Helper()
	a.Refresh(t)
	a.AwaitPeriodicLook(t)
	// A self-heal that keeps succeeding leaves the Application idle only for moments.
	a.waitDespiteFailures(t, "has no sync that is being retried", func(app *standin.Object) bool { return idle(app) || !failing(app) })
}

// Recover asks for nothing. It returns when the last sync is not a failed one.
func (a *App) Recover(t cluster.T) {
	t.Helper()
	a.waitDespiteFailures(t, "has recovered", func(app *standin.Object) bool {
		a.recovered = operation(app, "startedAt")
		return !failing(app) || operation(app, "phase") == "Succeeded"
	})
}

// SyncAgain is Sync for an Application on whose last sync Argo CD may have given up.
func (a *App) SyncAgain(t cluster.T) {
	t.Helper()
	cluster.Eventually(t, func() error {
		a.waitDespiteFailures(t, "is idle", idle)
		return a.argo.CLI(t, "app", "sync", a.Name).Err()
	})
}
