package argocd

import (
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
)

// trackingID is the annotation that ties an object to its Application.
const trackingID = keyPrefix + "tracking-id"

// syncManagers are the field managers of a sync. An object that has one may be Argo CD's, whatever its marks.
var syncManagers = []string{"argocd-controller", "argocd-application-controller"}

const (
	installationID     = keyPrefix + "installation-id"
	hookAnnotation     = keyPrefix + "hook"
	helmHookAnnotation = "helm.sh/hook"
)

// Claims implements gitops.Engine.
func (e Engine) Claims(view gitops.View, subject gitops.Subject) []gitops.Claim {
	var claims []gitops.Claim
	if claim, ok := claimByGenerator(subject); ok {
		claims = append(claims, claim)
	}
	if text := subject.Old.Annotation(trackingID); text != "" {
		claims = append(claims, claimByAnnotation(view, subject, text))
	}
	for _, namespace := range installations(view) {
		if claim, ok := e.claimByLabel(view, subject, SettingsIn(view, namespace)); ok {
			return append(claims, claim)
		}
	}
	// A hub may track by a label that no installation here goes by. A Namespace or a CRD can have an app's labels without being tracked.
	if len(claims) == 0 && view.SeesHub != nil && !subject.Ref.IsNamespace() && !catalog.CRDs.Is(subject.Ref) {
		if claim, ok := e.claimByLabel(view, subject, &Settings{}); ok && !claim.Doubtful && !namesLocalOwner(view, claim) && view.SeesHub() {
			return []gitops.Claim{claim}
		}
	}
	return claims
}

func (e Engine) claimByLabel(view gitops.View, subject gitops.Subject, settings *Settings) (gitops.Claim, bool) {
	label := settings.trackingLabel(view.Config, subject.Old)
	if label == "" || subject.Old.Label(label) == "" {
		return gitops.Claim{}, false
	}
	claim := claimFor(view, subject, subject.Old.Label(label), func(*Settings) bool { return true })
	// Every Helm release has the default label, and children inherit it.
	claim.Doubtful = claim.Doubtful || !gitops.WrittenBy(e, subject.Old)
	return claim, true
}

func namesLocalOwner(view gitops.View, claim gitops.Claim) bool {
	return slices.ContainsFunc(claim.Candidates, func(ref v1alpha1.OwnerRef) bool {
		owner := view.Owners.Get(ref)
		return owner != nil && owner.Mirrored == nil
	})
}

func claimByGenerator(subject gitops.Subject) (gitops.Claim, bool) {
	if subject.Ref.Group != group || subject.Ref.Kind != kindApplication {
		return gitops.Claim{}, false
	}
	for parent := range subject.Old.Get("metadata", "ownerReferences").Items() {
		if parent.Get("kind").Text() == kindApplicationSet {
			namespace, name := subject.Ref.Namespace, parent.Get("name").Text()
			return gitops.Claim{
				Owner:      ownerRef(kindApplicationSet, namespace, name),
				Candidates: []v1alpha1.OwnerRef{ownerRef(kindApplicationSet, namespace, name)},
			}, true
		}
	}
	return gitops.Claim{}, false
}

func claimByAnnotation(view gitops.View, subject gitops.Subject, text string) gitops.Claim {
	app, tracked, err := parseTrackingID(text)
	if err != nil {
		return gitops.Claim{Fault: err}
	}
	installation := subject.Old.Annotation(installationID)
	claim := claimFor(view, subject, app, func(settings *Settings) bool {
		return settings.InstallationID == installation || !settings.Found
	})
	claim.Doubtful = claim.Doubtful || !refersTo(tracked, subject.Ref)
	return claim
}

// claimFor looks for an Application, which a mark names as NAME or NAMESPACE_NAME, in the
// installations that isOurs accepts. If none does, it belongs to an Argo CD elsewhere.
func claimFor(view gitops.View, subject gitops.Subject, app string, isOurs func(*Settings) bool) gitops.Claim {
	appNamespace, name, qualified := strings.Cut(app, "_")
	if !qualified {
		appNamespace, name = "", app
	}
	claim := gitops.Claim{
		Owner:    ownerRef(kindApplication, appNamespace, name),
		Doubtful: subject.Old.HasParent(),
		Hook:     Engine{}.RunsAsHook(subject.Old),
	}
	for _, namespace := range installations(view) {
		settings := SettingsIn(view, namespace)
		if !isOurs(settings) {
			continue
		}
		if qualified {
			namespace = appNamespace
		}
		claim.Candidates = append(claim.Candidates, ownerRef(kindApplication, namespace, name))
		claim.Doubtful = claim.Doubtful || settings.excludes(subject.Ref)
	}
	return claim
}

// RunsAsHook implements gitops.Engine. Argo CD's own annotation overrides Helm's, whose crd-install is an ordinary object.
func (Engine) RunsAsHook(object *fields.Object) bool {
	if own := object.Annotation(hookAnnotation); own != "" {
		return strings.TrimSpace(own) != "Skip"
	}
	helm := object.Annotation(helmHookAnnotation)
	return helm != "" && helm != "crd-install"
}

// parseTrackingID reads APP:GROUP/KIND:NAMESPACE/NAME. Only NAME may hold colons.
func parseTrackingID(text string) (app string, tracked catalog.Key, err error) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) != 3 || parts[0] == "" || strings.Count(parts[1], "/") != 1 || strings.Count(parts[2], "/") != 1 {
		return "", tracked, fmt.Errorf("%s %q is not APP:GROUP/KIND:NAMESPACE/NAME, so Argo CD does not track this object",
			trackingID, plain.Shorten(text, 80))
	}
	tracked.Group, tracked.Kind, _ = strings.Cut(parts[1], "/")
	tracked.Namespace, tracked.Name, _ = strings.Cut(parts[2], "/")
	return parts[0], tracked, nil
}

// refersTo is Argo CD's test for a copied mark. That of a cluster-scoped object holds the destination namespace.
func refersTo(tracked catalog.Key, object v1alpha1.ObjectRef) bool {
	if object.Namespace == "" {
		tracked.Namespace = ""
	}
	return tracked == catalog.KeyOf(object)
}
