// Package flux is the adapter for Flux's kustomize-controller and helm-controller, and for Flux Operator's ResourceSets.
package flux

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

const (
	// Name is how messages and records name the engine.
	Name = "Flux"

	kustomizeGroup = "kustomize.toolkit.fluxcd.io"
	helmGroup      = "helm.toolkit.fluxcd.io"
	sourceGroup    = "source.toolkit.fluxcd.io"
	operatorGroup  = "fluxcd.controlplane.io"

	resourceSetLabels = "resourceset." + operatorGroup

	kindKustomization = "Kustomization"
	kindHelmRelease   = "HelmRelease"
	kindResourceSet   = "ResourceSet"

	helmHookAnnotation = "helm.sh/hook"
)

// ownerKinds has each owner's group, and the labels that it puts on its objects.
var ownerKinds = [...]struct{ group, kind, nameLabel, namespaceLabel string }{
	{kustomizeGroup, kindKustomization, kustomizeGroup + "/name", kustomizeGroup + "/namespace"},
	{helmGroup, kindHelmRelease, helmGroup + "/name", helmGroup + "/namespace"},
	{operatorGroup, kindResourceSet, resourceSetLabels + "/name", resourceSetLabels + "/namespace"},
}

// requestAnnotations are what `flux reconcile` sets, and the name that Flux Operator's UI leaves when it suspends.
var requestAnnotations = []string{
	requestedAt, "reconcile.fluxcd.io/forceAt", resetAt, operatorGroup + "/suspendedBy",
}

// Engine implements gitops.Engine.
type Engine struct{}

// Kinds implements gitops.Engine.
func (Engine) Kinds() []catalog.Kind {
	v1 := []string{"v1", "v1beta2"}
	return []catalog.Kind{
		{Group: kustomizeGroup, Kind: kindKustomization, Resource: "kustomizations", Versions: v1, Custom: true, Digest: digestKustomization},
		{Group: helmGroup, Kind: kindHelmRelease, Resource: "helmreleases", Versions: []string{"v2", "v2beta2"}, Custom: true, Digest: digestHelmRelease},
		{Group: operatorGroup, Kind: kindResourceSet, Resource: "resourcesets", Versions: []string{"v1"}, Custom: true, Digest: digestResourceSet},
		{Group: sourceGroup, Kind: "GitRepository", Resource: "gitrepositories", Versions: v1, Custom: true, Digest: digestSource},
		{Group: sourceGroup, Kind: "OCIRepository", Resource: "ocirepositories", Versions: v1, Custom: true, Digest: digestSource},
		{Group: sourceGroup, Kind: "HelmRepository", Resource: "helmrepositories", Versions: v1, Custom: true, Digest: digestSource},
		{Group: sourceGroup, Kind: "Bucket", Resource: "buckets", Versions: v1, Custom: true, Digest: digestSource},
	}
}

// Identities implements gitops.Engine.
func (Engine) Identities(settings *config.Config) (controllers, ui []string) {
	return gitops.Accounts(settings.Flux.Namespaces, "kustomize-controller", "helm-controller", "source-controller",
		"notification-controller", "image-reflector-controller", "image-automation-controller", "source-watcher", "flux-operator"), nil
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
	for _, owner := range ownerKinds {
		name, namespace := subject.Old.Label(owner.nameLabel), subject.Old.Label(owner.namespaceLabel)
		if name == "" || namespace == "" {
			continue
		}
		claims = append(claims, gitops.Claim{
			Owner:      ownerRef(owner.kind, namespace, name),
			Candidates: []catalog.Key{{Group: owner.group, Kind: owner.kind, Namespace: namespace, Name: name}},
			Doubtful:   !gitops.WrittenBy(e, subject.Old),
			Hook:       owner.kind == kindHelmRelease && e.RunsAsHook(subject.Old),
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

// AsOwner implements gitops.Engine.
func (e Engine) AsOwner(object v1alpha1.ObjectRef) (v1alpha1.OwnerRef, bool) {
	owner := ownerRef(object.Kind, object.Namespace, object.Name)
	key, ok := e.OwnerKey(owner)
	return owner, ok && key.Group == object.Group
}

// OwnerKey implements gitops.Engine.
func (Engine) OwnerKey(ref v1alpha1.OwnerRef) (catalog.Key, bool) {
	for _, owner := range ownerKinds {
		if ref.Engine == Name && ref.Kind == owner.kind {
			return catalog.Key{Group: owner.group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}, true
		}
	}
	return catalog.Key{}, false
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

// TrustedStatus implements gitops.Engine. Flux's owners have a status subresource.
func (Engine) TrustedStatus() []fields.Path { return nil }

// Rule implements gitops.Engine.
func (e Engine) Rule(write gitops.Write, change fields.Change, _ bool) (gitops.Ruling, bool) {
	if key, ok := change.Path.MetadataKey(); ok {
		if write.Ref.Group == operatorGroup && key == operatorGroup+"/reconcile" {
			return ruleOnOperatorSuspend(change), true
		}
		return gitops.Routine, slices.Contains(requestAnnotations, key)
	}
	_, isOwner := e.AsOwner(write.Ref)
	resumes := change.Path.Is("spec", "suspend") && !change.New.IsTrue()
	return gitops.Routine, resumes && (isOwner || write.Ref.Group == sourceGroup)
}

// ruleOnOperatorSuspend treats the annotation that suspends Flux Operator's kinds as spec.suspend is treated on Flux's own.
func ruleOnOperatorSuspend(change fields.Change) gitops.Ruling {
	if strings.EqualFold(change.New.Text(), "disabled") {
		return gitops.Ruling{Class: v1alpha1.ClassAdded}
	}
	return gitops.Routine
}

func ownerRef(kind, namespace, name string) v1alpha1.OwnerRef {
	return v1alpha1.OwnerRef{Engine: Name, Kind: kind, Namespace: namespace, Name: name}
}
