package drift

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/text/wildcard"
)

func (s *scan) findObjects() {
	for _, object := range s.unowned {
		finding := Finding{
			Type: HandMade, Object: object.Ref, Tool: object.Tool, At: new(metav1.NewTime(object.CreatedAt)), Unconfirmed: object.Unsigned,
			Apps: s.apps[object.Ref.Namespace], HoldsManaged: s.holdsManaged(object.Ref),
		}
		switch bootstrap := s.whyBootstrap(object); {
		case object.Owner != nil:
			finding.Type, finding.Owner = Orphan, object.Owner
			finding.Apps = slices.DeleteFunc(slices.Clone(finding.Apps), func(app App) bool { return app.Owner != *object.Owner })
			s.add(finding, object.Reason)
		case !s.isInReach(object.Ref) || isKubernetes(object):
		case bootstrap != "":
			s.list.Bootstrap = append(s.list.Bootstrap, Excused{object.Ref, bootstrap})
		case s.isPartOfFix(object):
			s.list.Counts.Held++
		default:
			s.add(finding, object.Reason)
		}
	}
}

// isInReach is true of an object in a namespace to which an engine deploys, and of a cluster-scoped one.
func (s *scan) isInReach(object v1alpha1.ObjectRef) bool {
	return object.Namespace == "" || s.isDeployedTo(object.Namespace)
}

func (s *scan) isDeployedTo(namespace string) bool {
	return len(s.apps[namespace]) > 0 || len(s.known.Owners.DeployingTo(namespace)) > 0
}

// distributionLabels are on the add-ons of Kubernetes' distributions, some of which install them with kubectl or Helm.
var distributionLabels = []string{
	"addonmanager.kubernetes.io/mode", "kubernetes.io/cluster-service", "kubernetes.io/bootstrapping",
	"eks.amazonaws.com/component", "kubernetes.azure.com/managedby", "addon.kops.k8s.io/name",
}

// isKubernetes is true of what comes with a cluster. Its controllers' accounts and some cluster-scoped kinds name no creator.
func isKubernetes(object handmade.Object) bool {
	isNode := object.Ref.Group == "" && object.Ref.Kind == "Node"
	isInSystem := object.Ref.Namespace == "" || strings.HasPrefix(object.Ref.Namespace, "kube-")
	return isNode || object.Unsigned && isInSystem || slices.ContainsFunc(distributionLabels, func(key string) bool { return object.Labels[key] != "" })
}

// whyBootstrap is empty unless an object is among those that someone must make by hand before Git can deploy anything.
func (s *scan) whyBootstrap(object handmade.Object) string {
	ref := object.Ref
	for _, engine := range engines.All {
		if s.isPartOf(engine, object) {
			return "it is part of " + engine.Name()
		}
	}
	for _, kind := range ownership.Kinds() {
		if kind.Custom && (kind.Is(ref) || catalog.CRDs.Is(ref) && ref.Name == kind.Resource+"."+kind.Group) {
			return "it tells an engine what to deploy"
		}
	}
	switch {
	case s.access[catalog.KeyOf(ref)]:
		return "it lets an engine into this cluster"
	case object.Labels["app.kubernetes.io/name"] == "gitonly" || ref.IsNamespace() && ref.Name == s.guardNamespace:
		return "it is part of gitonly"
	case ref.IsNamespace() && s.isDeployedTo(ref.Name):
		return "an engine deploys to it"
	default:
		return ""
	}
}

// isPartOf is true of an engine's namespace and accounts, and of what has the label of its own manifests and charts.
func (s *scan) isPartOf(engine gitops.Engine, object handmade.Object) bool {
	ref, namespaces := object.Ref, *engine.Namespaces(s.known.Config)
	controllers, ui := engine.Identities(namespaces)
	return ref.IsNamespace() && slices.Contains(namespaces, ref.Name) ||
		ref.Kind == "ServiceAccount" && wildcard.MatchAny(slices.Concat(controllers, ui), gitops.Account(ref.Namespace, ref.Name)) ||
		object.Labels["app.kubernetes.io/part-of"] == strings.ToLower(strings.ReplaceAll(engine.Name(), " ", ""))
}

// holdsManaged is true of a CRD or a Namespace whose deletion would delete something that an engine manages.
func (s *scan) holdsManaged(object v1alpha1.ObjectRef) bool {
	return catalog.CRDs.Is(object) && s.managedKinds[schema.ParseGroupResource(object.Name)] || object.IsNamespace() && s.isDeployedTo(object.Name)
}
