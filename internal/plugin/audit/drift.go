package audit

import (
	"context"

	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/text/credential"
)

// scanForDrift lists what is meant to be made by hand too, since an auditor must judge those reasons.
func scanForDrift(ctx context.Context, s *session.Session, cluster string, filter history.Filter) history.Drift {
	options := drift.Options{Scope: handmade.Everywhere, ListExcused: true}
	if filter.Namespace != "" {
		options.Scope = handmade.Scope{Namespaces: []string{filter.Namespace}}
	}
	for _, name := range filter.Apps {
		app, _ := annotation.ParseApp(name) // One that is no name matches nothing.
		options.Apps = append(options.Apps, app)
	}
	list, err := drift.Find(ctx, s, options)
	if err != nil {
		return history.Drift{Cluster: cluster, Error: credential.Redact(err.Error())}
	}
	// A report goes to people for whom the commands would not work.
	for i := range list.Items {
		list.Items[i].Commands = []drift.Command{}
	}
	list.Syncs = []drift.Sync{}
	return history.Drift{List: list, Cluster: cluster}
}
