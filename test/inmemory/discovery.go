package inmemory

import (
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// served has a line for each API version. A kind's resource follows it if an s does not make that. A ! marks a cluster-scoped kind.
const served = `v1 Namespace! ConfigMap Secret Service Pod Event PersistentVolumeClaim
apps/v1 Deployment StatefulSet DaemonSet
batch/v1 CronJob Job
apiextensions.k8s.io/v1 CustomResourceDefinition!
db.example.com/v1 Database
autoscaling/v2 HorizontalPodAutoscaler
rbac.authorization.k8s.io/v1 Role RoleBinding ClusterRole! ClusterRoleBinding!
admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration! MutatingWebhookConfiguration!
authentication.k8s.io/v1 SelfSubjectReview!
authorization.k8s.io/v1 SelfSubjectAccessReview! SubjectAccessReview!
argoproj.io/v1alpha1 Application ApplicationSet AppProject
kustomize.toolkit.fluxcd.io/v1 Kustomization
helm.toolkit.fluxcd.io/v2 HelmRelease
source.toolkit.fluxcd.io/v1 GitRepository:gitrepositories
gitonly.dev/v1alpha1 BreakGlass:breakglasses BreakGlassPart AuditEntry:auditentries Coverage! RollbackLimit! Roster! Hub! Mirror! Spoke!`

var resources = func() (all []metav1.APIResource) {
	for line := range strings.Lines(served) {
		words := strings.Fields(line)
		version, _ := schema.ParseGroupVersion(words[0])
		for _, word := range words[1:] {
			word, isClusterScoped := strings.CutSuffix(word, "!")
			kind, name, isIrregular := strings.Cut(word, ":")
			if !isIrregular {
				name = strings.ToLower(kind) + "s"
			}
			all = append(all, metav1.APIResource{
				Group: version.Group, Version: version.Version, Kind: kind, Name: name, SingularName: strings.ToLower(kind),
				Namespaced: !isClusterScoped, Verbs: []string{"get", "list", "create", "patch", "delete"},
			})
		}
	}
	return all
}()

func resourceOf(kind string) metav1.APIResource {
	return resources[slices.IndexFunc(resources, func(resource metav1.APIResource) bool { return resource.Kind == kind })]
}

func apiVersionOf(resource metav1.APIResource) string {
	return path.Join(resource.Group, resource.Version)
}

func (c *Cluster) resourcesIn(apiVersion string) []metav1.APIResource {
	return slices.DeleteFunc(slices.Clone(resources), func(resource metav1.APIResource) bool {
		return apiVersionOf(resource) != apiVersion || slices.Contains(c.removed, resource.Name)
	})
}

func apiGroups() *metav1.APIGroupList {
	list := &metav1.APIGroupList{}
	for _, resource := range resources {
		if last := len(list.Groups) - 1; resource.Group != "" && (last < 0 || list.Groups[last].Name != resource.Group) {
			only := metav1.GroupVersionForDiscovery{GroupVersion: apiVersionOf(resource), Version: resource.Version}
			list.Groups = append(list.Groups, metav1.APIGroup{Name: resource.Group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only})
		}
	}
	return list
}
