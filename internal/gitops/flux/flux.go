// Package flux is the adapter for Flux's kustomize-controller and helm-controller, and for Flux Operator's ResourceSets.
package flux

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
)

const (
	engineName = "Flux"

	kustomizeGroup = "kustomize.toolkit.fluxcd.io"
	helmGroup      = "helm.toolkit.fluxcd.io"
	sourceGroup    = "source.toolkit.fluxcd.io"
	operatorGroup  = "fluxcd.controlplane.io"

	resourceSetLabels = "resourceset." + operatorGroup

	kindKustomization = "Kustomization"
	kindHelmRelease   = "HelmRelease"
	kindResourceSet   = "ResourceSet"

	helmHookAnnotation = "helm.sh/hook"
	// KeptManager is the field manager that Flux documents for hand edits that it must not remove.
	KeptManager = "flux-client-side-apply"
)

// requestAnnotations are what `flux reconcile` sets, and the name that Flux Operator's UI leaves when it suspends.
var requestAnnotations = []string{
	requestedAt, "reconcile.fluxcd.io/forceAt", resetAt, operatorGroup + "/suspendedBy",
}

// Engine implements gitops.Engine.
type Engine struct{}

// Name implements gitops.Engine.
func (Engine) Name() string { return engineName }

// OwnerKinds implements gitops.Engine.
func (Engine) OwnerKinds() []*gitops.OwnerKind { return ownerKinds }

// Namespaces implements gitops.Engine.
func (Engine) Namespaces(settings *config.Config) *[]string { return &settings.Flux.Namespaces }

// Identities implements gitops.Engine.
func (Engine) Identities(namespaces []string) (controllers, ui []string) {
	return gitops.Accounts(namespaces, Kustomization.Account, HelmRelease.Account, "source-controller",
		"notification-controller", "image-reflector-controller", "image-automation-controller", "source-watcher", "flux-operator"), nil
}

// HubAccount implements gitops.Engine. An admin makes a hub's kubeconfig by hand.
func (Engine) HubAccount() string { return "" }

// SharesAccountWithUI implements gitops.Engine.
func (Engine) SharesAccountWithUI(user string, _ bool) bool {
	return strings.HasSuffix(user, ":flux-operator")
}

// Role implements gitops.Engine.
func (Engine) Role(manager string) gitops.Role {
	switch manager {
	case "kustomize-controller", "helm-controller", "flux-operator":
		return gitops.Applier
	case "flux-operator-web":
		return gitops.UI
	default:
		return gitops.Stranger
	}
}

// Claims implements gitops.Engine. Flux's labels do not name the object that they are on, so only
// managedFields tell an orphan from a copy.
func (e Engine) Claims(_ gitops.View, subject gitops.Subject) []gitops.Claim {
	var claims []gitops.Claim
	for _, kind := range ownerKinds {
		name, namespace := subject.Old.Label(labelsOf[kind.Kind].name), subject.Old.Label(labelsOf[kind.Kind].namespace)
		if name == "" || namespace == "" {
			continue
		}
		claims = append(claims, gitops.Claim{
			Owner:      ownerRef(kind.Kind, namespace, name),
			Candidates: []v1alpha1.OwnerRef{ownerRef(kind.Kind, namespace, name)},
			Doubtful:   !gitops.WrittenBy(e, subject.Old),
			Hook:       kind == HelmRelease && e.RunsAsHook(subject.Old),
		})
	}
	return claims
}

// helmHooks are the events at which Helm runs a hook. crd-install is none.
var helmHooks = []string{
	"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete", "post-delete", "test", "test-success",
}

// RunsAsHook implements gitops.Engine. Only a HelmRelease has hooks: to a Kustomization, the annotation means nothing.
func (Engine) RunsAsHook(object *fields.Object) bool {
	for event := range strings.SplitSeq(object.Annotation(helmHookAnnotation), ",") {
		if slices.Contains(helmHooks, strings.ToLower(strings.TrimSpace(event))) {
			return true
		}
	}
	return false
}

// Mark implements gitops.Engine.
func (Engine) Mark(_ gitops.View, _ *fields.Object, key string) gitops.Mark {
	switch key {
	case kustomizeGroup + "/name", kustomizeGroup + "/namespace", helmGroup + "/name", helmGroup + "/namespace",
		resourceSetLabels + "/name", resourceSetLabels + "/namespace", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace":
		return gitops.Tracking
	case keyReconcile, keySSA, keyDriftDetection, kustomizeGroup + "/prune", kustomizeGroup + "/force", kustomizeGroup + "/substitute",
		operatorGroup + "/prune", operatorGroup + "/force", helmHookAnnotation, "helm.sh/resource-policy":
		return gitops.Exemption
	default:
		return gitops.NoMark
	}
}

// Rule implements gitops.Engine.
func (Engine) Rule(write gitops.Write, change fields.Change, declared bool) (gitops.Ruling, bool) {
	if key, ok := change.Path.MetadataKey(); ok {
		if write.Ref.Group == operatorGroup && key == operatorGroup+"/reconcile" {
			return ruleOnOperatorSuspend(change), true
		}
		return gitops.Routine, slices.Contains(requestAnnotations, key)
	}
	isOwner := slices.ContainsFunc(ownerKinds, func(kind *gitops.OwnerKind) bool { return kind.Group == write.Ref.Group && kind.Kind == write.Ref.Kind })
	switch isSource := write.Ref.Group == sourceGroup; {
	case !change.Path.Is("spec", "suspend"):
		return gitops.Ruling{}, false
	case !change.New.IsTrue():
		return gitops.Routine, isOwner || isSource
	default:
		// A suspended source stops the commits of all its owners, so that is no mere note, as it is on a CronJob.
		return gitops.Ruling{Class: v1alpha1.ClassAdded}, isSource && !declared
	}
}

// ruleOnOperatorSuspend treats the annotation that suspends Flux Operator's kinds as spec.suspend is treated on Flux's own.
func ruleOnOperatorSuspend(change fields.Change) gitops.Ruling {
	if strings.EqualFold(change.New.Text(), "disabled") {
		return gitops.Ruling{Class: v1alpha1.ClassAdded}
	}
	return gitops.Routine
}

func ownerRef(kind, namespace, name string) v1alpha1.OwnerRef {
	return v1alpha1.OwnerRef{Engine: engineName, Kind: kind, Namespace: namespace, Name: name}
}
