// Package argocd is the adapter for Argo CD.
package argocd

import (
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

const (
	// Name is how messages and records name the engine.
	Name = "Argo CD"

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

// Kinds implements gitops.Engine.
func (Engine) Kinds() []catalog.Kind {
	versions := []string{"v1alpha1"}
	return []catalog.Kind{
		{Group: group, Kind: kindApplication, Resource: "applications", Versions: versions, Custom: true, Digest: digestApplication},
		{Group: group, Kind: kindApplicationSet, Resource: "applicationsets", Versions: versions, Custom: true, Digest: digestApplicationSet},
		{Group: group, Kind: kindProject, Resource: "appprojects", Versions: versions, Custom: true, Digest: digestProject},
		{Kind: "ConfigMap", Resource: "configmaps", Versions: []string{"v1"}, OnlyName: settingsName, Digest: digestSettings},
	}
}

// Identities implements gitops.Engine. The operator behind OpenShift GitOps puts its instance's name before each account's.
func (Engine) Identities(settings *config.Config) (controllers, ui []string) {
	namespaces := settings.ArgoCD.Namespaces
	controllers = gitops.Accounts(namespaces, "*argocd-application-controller", "*applicationset-controller")
	return append(controllers, gitops.Account("kube-system", "argocd-manager")), gitops.Accounts(namespaces, "*argocd-server")
}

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

// AsOwner implements gitops.Engine.
func (Engine) AsOwner(object v1alpha1.ObjectRef) (v1alpha1.OwnerRef, bool) {
	isOwner := object.Group == group && (object.Kind == kindApplication || object.Kind == kindApplicationSet)
	return ownerRef(object.Kind, object.Namespace, object.Name), isOwner
}

// OwnerKey implements gitops.Engine.
func (Engine) OwnerKey(owner v1alpha1.OwnerRef) (catalog.Key, bool) {
	return keyOf(owner.Kind, owner.Namespace, owner.Name), owner.Engine == Name
}

// Mark implements gitops.Engine.
func (Engine) Mark(view gitops.View, object *fields.Object, key string) gitops.Mark {
	switch key {
	case TrackingID, installationID:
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

// Unrecognised implements gitops.Doubter. An admin who names engines has named this one's account too.
func (Engine) Unrecognised(view gitops.View, owner *gitops.Owner) string {
	namespace := Installation(owner)
	if namespace == "" || !owner.Local || slices.Contains(view.Config.ArgoCD.Namespaces, namespace) || len(view.Config.Identities.Engines) > 0 {
		return ""
	}
	return fmt.Sprintf("the guard does not recognise the Argo CD in namespace %s. An admin must add that to the chart's value argocd.namespaces", namespace)
}

// Installation is the namespace of the Argo CD that reconciles an Application. It is empty for any other owner.
func Installation(owner *gitops.Owner) string {
	if details, ok := owner.Detail.(*detail); ok && owner.Ref.Kind == kindApplication {
		return details.installation
	}
	return ""
}

func ownerRef(kind, namespace, name string) v1alpha1.OwnerRef {
	return v1alpha1.OwnerRef{Engine: Name, Kind: kind, Namespace: namespace, Name: name}
}

func keyOf(kind, namespace, name string) catalog.Key {
	return catalog.Key{Group: group, Kind: kind, Namespace: namespace, Name: name}
}
