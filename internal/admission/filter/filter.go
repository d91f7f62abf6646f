// Package filter says in Go what the chart's matchConditions say in CEL: which requests the API server
// sends to each webhook. Each method is named after its template in charts/gitonly/templates/_filter.tpl.
// TestTheChartsFilterAndTheGoAgree, in test/e2e, compares the two on a real API server.
package filter

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Filter is the chart's filter under one configuration.
type Filter struct {
	identities config.Identities
	// uis are the ServiceAccounts of the engines' UIs.
	uis []string
	// namespace and name are those of the guard's Deployment.
	namespace, name string
}

// New returns the filter of the release whose Deployment has this namespace and name.
func New(settings *config.Config, namespace, name string) *Filter {
	filter := &Filter{identities: settings.Identities, namespace: namespace, name: name}
	// The API server does not know where an engine runs, and taking a namesake for its UI only tightens.
	for _, adapter := range engines.All {
		_, uis := adapter.Identities([]string{"*"})
		filter.uis = append(filter.uis, uis...)
	}
	return filter
}

// Validates reports whether a validating webhook that judges people would judge a request that the mutating one has seen.
func (f *Filter) Validates(user actor.User, object v1alpha1.ObjectRef) bool {
	return f.IsPerson(user, object) && !f.IsOwnObject(object)
}

// IsPerson reports whether the user's writes to an object are refused while the guard is down.
// A ServiceAccount may be an operator or a tenant's engine, so it counts only if it is known to act for people.
func (f *Filter) IsPerson(user actor.User, object v1alpha1.ObjectRef) bool {
	switch {
	case user.InGroup(f.identities.EmergencyGroup):
		return false
	case user.IsOneOf(f.identities.People):
		return true
	case user.IsOneOf(f.identities.Engines) || user.IsOneOf(f.identities.Controllers):
		return false
	case user.IsOneOf(f.uis):
		// A UI must still be able to start, and to ask for a sync.
		asksForSync := slices.ContainsFunc(engines.OwnerKinds, func(kind *gitops.OwnerKind) bool { return kind.SyncedFromUI && kind.Kind == object.Kind })
		return !asksForSync && !strings.HasPrefix(user.Name, gitops.Account(object.HomeNamespace(), ""))
	default:
		return !user.IsServiceAccount()
	}
}

// IsOwnObject reports whether the chart installs an object, which Helm must always be able to repair or remove.
func (f *Filter) IsOwnObject(object v1alpha1.ObjectRef) bool {
	switch {
	case object.HomeNamespace() != "":
		return object.HomeNamespace() == f.namespace
	case object.Kind == "CustomResourceDefinition":
		return strings.HasSuffix(object.Name, "."+v1alpha1.Group)
	case slices.Contains([]string{"ClusterRole", "ClusterRoleBinding", "FlowSchema", "PriorityLevelConfiguration"}, object.Kind):
		return slices.Contains([]string{
			f.name, f.name + "-view", f.name + "-pause", f.name + "-scraper", f.name + "-link",
			"gitonly-responder", "gitonly-auditor", "gitonly-reviewer", "gitonly-scraper", "gitonly-hub",
		}, object.Name)
	default:
		return false
	}
}

// IsOwnConfig reports whether an object is the guard's ConfigMap, whose every update goes to the mutating webhook.
func (f *Filter) IsOwnConfig(object v1alpha1.ObjectRef) bool {
	return object.Name == f.name && object.Namespace == f.namespace && object.Group == "" && object.Kind == "ConfigMap"
}

var neverManaged = []string{"coordination.k8s.io/Lease", "/Event", "events.k8s.io/Event"}

// NeverSent says why no write to a kind reaches the guard, whatever its marks. It is empty for any other kind.
func NeverSent(object v1alpha1.ObjectRef) string {
	switch {
	case object.Group == "admissionregistration.k8s.io":
		return "the API server sends no webhook a write to a " + object.Kind
	case slices.Contains(neverManaged, object.Group+"/"+object.Kind):
		return "the chart leaves every " + object.Kind + " out, so that leader election and events never wait for the guard"
	default:
		return ""
	}
}

// MayBeManaged reports whether the API server sends a write to the guard at all. An owner's inventory
// can list an object that has none of the marks. write.New may be nil.
func MayBeManaged(settings *config.Config, write gitops.Write) bool {
	ref, window := write.Ref, fields.Annotation(v1alpha1.AnnotationBreakGlass)
	if slices.Contains(neverManaged, ref.Group+"/"+ref.Kind) {
		return false
	}
	if IsProject(ref) && (write.New == nil || write.New.Value == nil) {
		return true
	}
	// No engine marks a Namespace or a CRD, and an owner may have been applied by hand.
	if ref.Kind == "Scale" || ref.IsNamespace() || catalog.CRDs.Is(ref) || engines.IsOwner(ref) || write.Old.At(window) != nil || write.New != nil && write.New.At(window) != nil {
		return true
	}
	return mayRemoveRelease(write) || mayHoldReplacement(write) || slices.ContainsFunc(engines.OwnerKinds, func(kind *gitops.OwnerKind) bool {
		return kind.Marks != nil && slices.ContainsFunc(kind.Marks(settings), func(mark fields.Path) bool { return write.Old.At(mark) != nil }) ||
			slices.ContainsFunc(write.Old.Managers(), func(manager fields.Manager) bool { return slices.Contains(kind.Managers, manager.Name) })
	})
}

func mayHoldReplacement(write gitops.Write) bool {
	return write.Old.At(fields.Annotation(v1alpha1.AnnotationBreakGlassHeld)) != nil || write.New != nil && engines.HaveWritten(write.New) &&
		slices.ContainsFunc(write.Old.Managers(), func(manager fields.Manager) bool { return manager.Name == fields.ReplaceManager })
}

func mayRemoveRelease(write gitops.Write) bool {
	return gitops.RemovesRelease(write) && (write.New != nil && write.New.IsObject() || engines.HaveWritten(write.Old))
}

// IsProject is true of OpenShift's view of a Namespace.
func IsProject(object v1alpha1.ObjectRef) bool {
	return object.Group == "project.openshift.io" && object.Kind == "Project"
}
