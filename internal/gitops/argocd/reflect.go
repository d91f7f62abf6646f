package argocd

import (
	"cmp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/credential"
)

// remote implements gitops.Remote for an Application.
type remote struct{}

func (remote) Destination(app *fields.Object) gitops.Destination {
	destination := app.Get("spec", "destination")
	name := destination.Get("name").Text()
	cluster := cmp.Or(name, strings.TrimRight(destination.Get("server").Text(), "/"))
	if cluster == "" || cluster == localName || strings.HasPrefix(cluster, localServer) {
		return gitops.Destination{}
	}
	return gitops.Destination{SpokeSpec: v1alpha1.SpokeSpec{Engine: engineName, Namespace: installationOf(app)}, Cluster: credential.Redact(cluster), IsName: name != ""}
}

func (remote) MarksNamespace(app *fields.Object) bool {
	return app.Get("metadata", "namespace").Text() != installationOf(app)
}

func (remote) CommonIgnoreRules(view gitops.View, app *gitops.Owner) []ignore.Spec {
	settings := SettingsIn(view, Installation(app))
	if !settings.ignoreAggregatedRoles {
		return settings.ignore
	}
	return append(slices.Clip(settings.ignore), ignore.Spec{
		Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", JQPathExpressions: []string{"select(.aggregationRule != null) | .rules"},
	})
}

func (remote) Reflect(app *fields.Object, hide func(string) string, steady bool) map[string]any {
	r, spec := reflector{hide}, app.Get("spec")
	// With no namespace, it belongs to no installation of the spoke's.
	metadata := gitops.Pick(app.Get("metadata"), "name", "deletionTimestamp")
	metadata["annotations"] = gitops.Pick(app.Get("metadata", "annotations"), kargoStage)

	policy := gitops.Pick(spec.Get("syncPolicy"), "automated", "syncOptions")
	if spec.Get("syncPolicy", "managedNamespaceMetadata") != nil {
		policy["managedNamespaceMetadata"] = map[string]any{}
	}
	shown := r.release(spec, "ignoreDifferences")
	shown["syncPolicy"], shown["destination"] = policy, map[string]any{"server": localServer, "namespace": spec.Get("destination", "namespace").Text()}

	reflected := map[string]any{"metadata": metadata, "spec": shown, "status": r.status(app.Get("status"), steady)}
	if operation := app.Get("operation"); operation != nil {
		reflected["operation"] = r.operation(operation)
	}
	return reflected
}

type reflector struct{ hide func(string) string }

func (r reflector) status(status *jsonview.Value, steady bool) map[string]any {
	shown := gitops.Pick(status, "sourceType", "sourceTypes", "reconciledAt")
	if steady {
		delete(shown, "reconciledAt")
	}
	sync := r.release(status.Get("sync"), "status")
	sync["comparedTo"], shown["sync"] = r.release(status.Get("sync", "comparedTo")), sync
	shown["history"] = gitops.Each(status.Get("history"), func(entry *jsonview.Value) map[string]any { return r.release(entry, "id", "deployedAt") })
	shown["conditions"] = gitops.Each(status.Get("conditions"), func(condition *jsonview.Value) map[string]any { return gitops.Pick(condition, "type") })
	shown["resources"] = gitops.Each(status.Get("resources"), func(resource *jsonview.Value) map[string]any {
		return gitops.Pick(resource, "group", "version", "kind", "namespace", "name", "status", "hook", "requiresPruning", "requiresDeletionConfirmation")
	})
	if state := status.Get("operationState"); state != nil {
		last, result := gitops.Pick(state, "phase", "retryCount"), r.release(state.Get("syncResult"))
		if len(state.Get("syncResult", "resources").Members()) > 0 {
			result["resources"] = []any{map[string]any{}} // All that matters is whether anything was applied.
		}
		last["message"], last["operation"], last["syncResult"] = gitops.OnlyStop(state.Get("message").Text()), r.operation(state.Get("operation")), result
		shown["operationState"] = last
	}
	return shown
}

func (reflector) operation(operation *jsonview.Value) map[string]any {
	sync := gitops.Pick(operation.Get("sync"), "revision", "revisions", "dryRun")
	if operation.Get("sync", "autoHealAttemptsCount") != nil {
		sync["autoHealAttemptsCount"] = 1
	}
	return map[string]any{
		"sync": sync, "initiatedBy": gitops.Pick(operation.Get("initiatedBy"), "automated"),
		"info": []any{map[string]any{"name": deployedInfo, "value": infoIn(operation, deployedInfo)}},
	}
}

// release copies the revisions and sources of anything that has them, and some more of its members.
func (r reflector) release(holder *jsonview.Value, more ...string) map[string]any {
	shown := gitops.Pick(holder, append(more, "revision", "revisions")...)
	if source := holder.Get("source"); !isZero(source) {
		shown["source"] = r.source(source)
	}
	if sources := holder.Get("sources"); sources != nil {
		shown["sources"] = gitops.Each(sources, r.source)
	}
	return shown
}

func (r reflector) source(source *jsonview.Value) map[string]any {
	shown := map[string]any{}
	for _, name := range plainSettings {
		path := fields.Of(strings.Split(name, ".")...)
		if value := fields.NewObject(source).At(path); value != nil {
			path.Set(shown, withoutCredentials(value), 0)
		}
	}
	if own := ownSettings(source); own != "" {
		shown["settings"] = r.hide(own)
	}
	return shown
}

// withoutCredentials is for a URL, or a list that may have some.
func withoutCredentials(value *jsonview.Value) any {
	switch decoded := value.Decode().(type) {
	case string:
		return credential.Redact(decoded)
	case []any:
		for i, text := range value.Texts() {
			decoded[i] = credential.Redact(text)
		}
		return decoded
	default:
		return decoded
	}
}
