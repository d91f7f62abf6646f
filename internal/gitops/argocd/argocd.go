// Package argocd is the adapter for Argo CD.
package argocd

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

const (
	engineName = "Argo CD"

	group     = "argoproj.io"
	keyPrefix = "argocd.argoproj.io/"

	kindApplication    = "Application"
	kindApplicationSet = "ApplicationSet"
	kindProject        = "AppProject"

	localServer = "https://kubernetes.default.svc"
	localName   = "in-cluster"
)

// Engine implements gitops.Engine.
type Engine struct{}

// Name implements gitops.Engine.
func (Engine) Name() string { return engineName }

// OwnerKinds implements gitops.Engine.
func (Engine) OwnerKinds() []*gitops.OwnerKind {
	return []*gitops.OwnerKind{Application, ApplicationSet}
}

// OtherKinds implements gitops.Engine.
func (Engine) OtherKinds() []catalog.Kind {
	return []catalog.Kind{
		{Group: group, Kind: kindProject, Resource: "appprojects", Versions: []string{"v1alpha1"}, Custom: true, Digest: digestProject},
		{Kind: "ConfigMap", Resource: "configmaps", Versions: []string{"v1"}, OnlyName: settingsName, Digest: digestSettings},
	}
}

// Namespaces implements gitops.Engine.
func (Engine) Namespaces(settings *config.Config) *[]string { return &settings.ArgoCD.Namespaces }

// Identities implements gitops.Engine. The operator behind OpenShift GitOps puts its instance's name before each account's.
func (e Engine) Identities(namespaces []string) (controllers, ui []string) {
	controllers = gitops.Accounts(namespaces, Application.Account, "*applicationset-controller")
	return append(controllers, e.HubAccount()), gitops.Accounts(namespaces, "*argocd-server")
}

// HubAccount implements gitops.Engine. `argocd cluster add` makes it, and `argocd cluster rm` deletes it.
func (Engine) HubAccount() string { return gitops.Account("kube-system", "argocd-manager") }

// SharesAccountWithUI implements gitops.Engine. That is so on a hub's spoke, and under impersonation.
func (Engine) SharesAccountWithUI(_ string, isOutsider bool) bool { return isOutsider }

// Role implements gitops.Engine.
func (Engine) Role(manager string) gitops.Role {
	switch manager {
	case "argocd-controller":
		return gitops.Applier
	case "argocd-application-controller", "argocd-applicationset-controller":
		return gitops.Replacer
	case "argocd-server":
		return gitops.UI
	default:
		return gitops.Stranger
	}
}

// Mark implements gitops.Engine.
func (Engine) Mark(view gitops.View, object *fields.Object, key string) gitops.Mark {
	switch key {
	case trackingID, installationID:
		return gitops.Tracking
	case keyPrefix + "compare-options", keyPrefix + "sync-options", keyPrefix + "skip-reconcile", hookAnnotation, helmHookAnnotation:
		return gitops.Exemption
	}
	for _, namespace := range installations(view) {
		if key == SettingsIn(view, namespace).trackingLabel(view.Config, object) {
			return gitops.Tracking
		}
	}
	return gitops.NoMark
}

// NamespacesValue implements gitops.Doubter.
func (Engine) NamespacesValue() string { return "argocd.namespaces" }

// HasSettingsIn implements gitops.Doubter.
func (Engine) HasSettingsIn(view gitops.View, namespace string) bool {
	return SettingsIn(view, namespace).Found
}

// Unrecognised implements gitops.Doubter.
func (Engine) Unrecognised(view gitops.View, owner *gitops.Owner) (namespace string, isRunning bool) {
	if namespace = Installation(owner); namespace == "" || slices.Contains(view.Config.ArgoCD.Namespaces, namespace) {
		return "", false
	}
	return namespace, SettingsIn(view, namespace).Found
}

// Installation is the namespace of the Argo CD that reconciles an Application. It is empty for any other owner.
func Installation(owner *gitops.Owner) string {
	if details, ok := owner.Detail.(*detail); ok && owner.Ref.Kind == kindApplication {
		return details.installation
	}
	return ""
}

func ownerRef(kind, namespace, name string) v1alpha1.OwnerRef {
	return v1alpha1.OwnerRef{Engine: engineName, Kind: kind, Namespace: namespace, Name: name}
}

func keyOf(kind, namespace, name string) catalog.Key {
	return catalog.Key{Group: group, Kind: kind, Namespace: namespace, Name: name}
}
