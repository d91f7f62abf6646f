package drift

import (
	"context"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
)

// Sync says how to sync an Application. Argo CD starts no sync for a commit that only adds what the cluster has already,
// so until the next one, nothing in the cluster shows that Git has it.
type Sync struct {
	Owner v1alpha1.OwnerRef `json:"owner"`
	// Command is empty if the user cannot read the Application.
	Command string `json:"command,omitempty"`
	// IsBehind is set if Argo CD has seen a commit, and found no reason to sync it.
	IsBehind bool `json:"-"`
}

// SyncOf reports false for an owner whose engine applies every commit.
func SyncOf(ctx context.Context, s *session.Session, owner v1alpha1.OwnerRef) (Sync, bool) {
	if engines.KindOf(owner) != argocd.Application {
		return Sync{}, false
	}
	ref := engines.ObjectOf(owner)
	ref.Version = argocd.Application.Versions[0]
	app, err := byref.Read(ctx, s.Client, ref)
	if err != nil {
		return Sync{Owner: owner}, true
	}
	compared, synced := app.Get("status", "sync"), app.Get("status", "operationState", "syncResult")
	return Sync{
		Owner:   owner,
		Command: s.Kubectl(ref.Namespace, "patch", ref.TypeAndName(), "--type=merge", "-p", argocd.Engine{}.SyncPatch(app)),
		IsBehind: compared.Get("status").Text() == "Synced" && synced != nil &&
			compared.Get("revision").Raw()+compared.Get("revisions").Raw() != synced.Get("revision").Raw()+synced.Get("revisions").Raw(),
	}, true
}
