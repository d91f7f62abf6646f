package argocd

import (
	"cmp"
	"strings"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// progressOf tells which commit an Application is syncing or has last compared, and whether all went well.
func progressOf(app *fields.Object) (commit string, applied bool) {
	sync, state := app.Get("status", "sync"), app.Get("status", "operationState")
	if operation := app.Get("operation"); operation != nil {
		// A sync that names no revision has none until Argo CD has resolved it.
		resolved := ""
		if state.Get("phase").Text() == "Running" {
			resolved = commitIn(state.Get("syncResult"))
		}
		// Self-heal starts only after a sync of the same commit has succeeded.
		return cmp.Or(resolved, commitIn(operation.Get("sync"))), operation.Get("sync", "autoHealAttemptsCount") != nil
	}
	compared := sync.Get("status").Text()
	failed := state != nil && state.Get("phase").Text() != "Succeeded"
	// A sync that failed at an earlier commit stays in the status for as long as no other is needed.
	return commitIn(sync), compared == "Synced" || compared == "OutOfSync" && !failed
}

// commitIn lists the revisions of an Application with several sources, separated by commas.
func commitIn(holder *jsonview.Value) string {
	return cmp.Or(holder.Get("revision").Text(), strings.Join(holder.Get("revisions").Texts(), ","))
}
