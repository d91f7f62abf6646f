package flux

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// The owner kinds. A ResourceSet is Flux Operator's.
var (
	Kustomization = &gitops.OwnerKind{
		Group: kustomizeGroup, Kind: kindKustomization, Resource: "kustomizations", Versions: []string{"v1", "v1beta2"},
		Engine: Engine{}, Account: "kustomize-controller", Marks: marksOf(kindKustomization),
		Digest: digestKustomization, Contents: contentsOf, Trim: trim, Pauser: pauser{}, Checks: checks{}, Remote: remote{},
	}
	HelmRelease = &gitops.OwnerKind{
		Group: helmGroup, Kind: kindHelmRelease, Resource: "helmreleases", Versions: []string{"v2", "v2beta2"},
		Engine: Engine{}, Account: "helm-controller", Marks: marksOf(kindHelmRelease),
		Digest: digestHelmRelease, Contents: contentsOf, Trim: trim, Pauser: pauser{}, Checks: checks{}, Remote: remote{},
	}
	ResourceSet = &gitops.OwnerKind{
		Group: operatorGroup, Kind: kindResourceSet, Resource: "resourcesets", Versions: []string{"v1"},
		Engine: Engine{}, Generator: true, Marks: marksOf(kindResourceSet),
		Digest: digestResourceSet, Contents: contentsOf, Trim: trim, Checks: checks{},
		WhyNoPause: "only a Kustomization or a HelmRelease can be suspended",
	}
	ownerKinds = []*gitops.OwnerKind{Kustomization, HelmRelease, ResourceSet}
)

// labelsOf has the labels that each kind puts on its objects.
var labelsOf = map[string]struct{ name, namespace string }{
	kindKustomization: {kustomizeGroup + "/name", kustomizeGroup + "/namespace"},
	kindHelmRelease:   {helmGroup + "/name", helmGroup + "/namespace"},
	kindResourceSet:   {resourceSetLabels + "/name", resourceSetLabels + "/namespace"},
}

func marksOf(kind string) func(*config.Config) []fields.Path {
	return func(*config.Config) []fields.Path { return []fields.Path{fields.Label(labelsOf[kind].name)} }
}

func trim(owner map[string]any) {
	fields.RemoveAll(owner, "spec.values", "spec.postBuild", "spec.patches", "spec.postRenderers",
		"spec.inputs", "spec.resources", "spec.resourcesTemplate", "spec.steps", "status.history")
}

// detail is what Treatment needs of a Kustomization or a HelmRelease.
type detail struct {
	source         catalog.Key
	path, chart    string
	overrides      string
	chartVersion   string
	helm           *v1alpha1.HelmSource
	serviceAccount string
	ignore         []ignoreRule
	force          bool
	// storageNamespace has a HelmRelease's revisions. It is empty for the HelmRelease's own.
	storageNamespace string
	dependencies
}

// overrides are the settings of a Kustomization that change what its folder renders.
var overrides = []string{"commonMetadata", "components", "images", "namePrefix", "nameSuffix", "patches", "postBuild", "targetNamespace"}

func digestKustomization(object *fields.Object) *gitops.Owner {
	spec := object.Get("spec")
	owner, details := digestOwner(kindKustomization, object, true)
	details.source = sourceKey(spec.Get("sourceRef"), owner.Ref.Namespace)
	details.path = cmp.Or(spec.Get("path").Text(), "./")
	details.overrides = strings.Join(slice.Where(overrides, func(name string) bool { return gitops.IsSet(spec.Get(name)) }), ",")
	details.ignore, details.force = parseIgnoreRules(spec.Get("ignore")), spec.Get("force").IsTrue()
	return owner
}

func digestHelmRelease(object *fields.Object) *gitops.Owner {
	spec := object.Get("spec")
	owner, details := digestOwner(kindHelmRelease, object, spec.Get("driftDetection", "mode").Text() == "enabled")
	chart := spec.Get("chart", "spec")
	details.source = sourceKey(cmp.Or(spec.Get("chartRef"), chart.Get("sourceRef")), owner.Ref.Namespace)
	details.chart = cmp.Or(chart.Get("chart").Text(), details.source.Name)
	details.chartVersion = chart.Get("version").Text()
	details.helm = HelmSourceOf(object)
	details.storageNamespace = cmp.Or(object.Get("status", "storageNamespace"), spec.Get("storageNamespace")).Text()
	details.ignore = parseIgnoreRules(spec.Get("driftDetection", "ignore"))
	return owner
}

// digestResourceSet notes no source: the manifests are in the ResourceSet itself.
func digestResourceSet(object *fields.Object) *gitops.Owner {
	owner, _ := digestOwner(kindResourceSet, object, !strings.EqualFold(object.Annotation(operatorGroup+"/reconcile"), "disabled"))
	return owner
}

func digestOwner(kind string, object *fields.Object, correctsDrift bool) (*gitops.Owner, *detail) {
	metadata, spec, status := object.Get("metadata"), object.Get("spec"), object.Get("status")
	ready := readyCondition(object)
	isReady := ready.Get("status").Text() == "True"
	current := cmp.Or(status.Get("observedGeneration"), ready.Get("observedGeneration")).Raw() == metadata.Get("generation").Raw()

	details := &detail{serviceAccount: spec.Get("serviceAccountName").Text()}
	owner := &gitops.Owner{
		Ref:              ownerRef(kind, metadata.Get("namespace").Text(), metadata.Get("name").Text()),
		InCluster:        spec.Get("kubeConfig") == nil,
		ListsOnlyApplied: true,
		Revision:         cmp.Or(status.Get("lastAppliedRevision").Text(), status.Get("lastAttemptedRevision").Text()+status.Get("lastAttemptedConfigDigest").Text()),
		Stop:             stopOf(object),
		Terminating:      object.Terminating(),
		Detail:           details,
	}
	details.dependencies = dependenciesOf(object, owner.Ref)
	// The inventory is written only once a whole apply has succeeded, and HelmReleases have one only from helm-controller 1.5.
	owner.Complete = isReady && current && status.Get("inventory") != nil
	owner.Commit, owner.Applied = cmp.Or(status.Get("lastAttemptedRevision").Text(), status.Get("lastAppliedRevision").Text()), isReady
	if isReady {
		owner.ComparedAt = lastReconciled(status, ready)
	}
	if ready.Get("status").Text() == "False" {
		owner.Failure = plain.Shorten(cmp.Or(ready.Get("reason").Text(), "NotReady"), 60)
	}
	listing := gitops.Declared
	if correctsDrift && ready != nil && ready.Get("status").Text() != "False" && !spec.Get("suspend").IsTrue() {
		listing = gitops.Corrected
	}
	listings := map[catalog.Key]gitops.Listing{}
	for entry := range status.Get("inventory", "entries").Items() {
		if key, ok := parseInventoryID(entry.Get("id").Text()); ok {
			listings[key] = listing
		}
	}
	owner.SetInventory(listings)
	return owner, details
}

func lastReconciled(status, ready *jsonview.Value) time.Time {
	latest := ready.Get("lastTransitionTime").Text()
	for run := range status.Get("history").Items() {
		latest = max(latest, run.Get("lastReconciled").Text())
	}
	at, _ := time.Parse(time.RFC3339, latest)
	return at
}

// parseInventoryID reads NAMESPACE_NAME_GROUP_KIND, in which a name's colons are written as two underscores.
func parseInventoryID(id string) (catalog.Key, bool) {
	parts := strings.Split(id, "_")
	last := len(parts) - 1
	if last < 3 {
		return catalog.Key{}, false
	}
	name := strings.ReplaceAll(strings.Join(parts[1:last-1], "_"), "__", ":")
	key := catalog.Key{Namespace: parts[0], Name: name, Group: parts[last-1], Kind: parts[last]}
	if slices.Contains(clusterScoped, key.Group+"/"+key.Kind) {
		key.Namespace = ""
	}
	return key, true
}

// clusterScoped are the built-in kinds to which charts often give a namespace. They must not count as that namespace's contents.
var clusterScoped = []string{
	"/Namespace", "/PersistentVolume", "rbac.authorization.k8s.io/ClusterRole", "rbac.authorization.k8s.io/ClusterRoleBinding",
	"admissionregistration.k8s.io/MutatingWebhookConfiguration", "admissionregistration.k8s.io/ValidatingWebhookConfiguration",
	"apiextensions.k8s.io/CustomResourceDefinition", "apiregistration.k8s.io/APIService", "networking.k8s.io/IngressClass",
	"scheduling.k8s.io/PriorityClass", "storage.k8s.io/CSIDriver", "storage.k8s.io/StorageClass",
}
