package gitops

import (
	"cmp"
	"slices"
	"unique"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
)

// An inventory keeps only hashes. A few objects are also kept by name, so that the guard can read one and
// see its marks: that shows whether the owner deploys to this cluster, and how it tracks.

// sampleKinds are those that the guard may read, the most telling first.
var sampleKinds = []v1alpha1.ObjectRef{
	{Group: "apps", Kind: "Deployment", Resource: "deployments"},
	{Group: "apps", Kind: "StatefulSet", Resource: "statefulsets"},
	{Group: "apps", Kind: "DaemonSet", Resource: "daemonsets"},
	{Group: "batch", Kind: "CronJob", Resource: "cronjobs"},
	{Kind: "Service", Resource: "services"},
	{Kind: "ConfigMap", Resource: "configmaps"},
	{Kind: "ServiceAccount", Resource: "serviceaccounts"},
	{Kind: "PersistentVolumeClaim", Resource: "persistentvolumeclaims"},
	{Group: "networking.k8s.io", Kind: "Ingress", Resource: "ingresses"},
	{Group: "networking.k8s.io", Kind: "NetworkPolicy", Resource: "networkpolicies"},
	{Kind: "ResourceQuota", Resource: "resourcequotas"},
}

// UsualResources are those of the kinds that nearly every app has one of.
func UsualResources() (resources []v1alpha1.ObjectRef) {
	for _, kind := range sampleKinds {
		kind.Version = "v1"
		resources = append(resources, kind)
	}
	return resources
}

func sampleRank(key catalog.Key) int {
	return slices.IndexFunc(sampleKinds, func(kind v1alpha1.ObjectRef) bool { return kind.Kind == key.Kind && kind.Group == key.Group })
}

// noteForLookup keeps the best sample of each namespace, and the CRDs of an owner that is not known to be local.
func (o *Owner) noteForLookup(key catalog.Key) {
	if !o.InCluster && key.Kind == catalog.CRDs.Kind {
		o.crds = append(o.crds, catalog.TopicOf(key))
	}
	if !slices.Contains(o.groups, key.Group) {
		o.groups = append(o.groups, unique.Make(key.Group).Value())
	}
	rank := sampleRank(key)
	if rank < 0 {
		return
	}
	i := slices.IndexFunc(o.samples, func(sample catalog.Key) bool { return sample.Namespace == key.Namespace })
	if i < 0 {
		o.samples = append(o.samples, key)
	} else if cmp.Or(cmp.Compare(rank, sampleRank(o.samples[i])), cmp.Compare(key.Name, o.samples[i].Name)) < 0 {
		o.samples[i] = key
	}
}

// HasDeployedSample reports whether one of the Samples exists where the owner deploys.
func (o *Owner) HasDeployedSample() bool {
	return slices.ContainsFunc(o.samples, func(key catalog.Key) bool { return o.lists(key).InSync() || o.ListsOnlyApplied })
}

// Groups are the API groups of the objects that the owner declares. They must not be changed.
func (o *Owner) Groups() []string { return o.groups }

// Samples are objects that the owner declares, one from each namespace that has a readable one.
func (o *Owner) Samples() []v1alpha1.ObjectRef {
	samples := make([]v1alpha1.ObjectRef, len(o.samples))
	for i, key := range o.samples {
		samples[i] = sampleKinds[sampleRank(key)]
		samples[i].Version, samples[i].Namespace, samples[i].Name = "v1", key.Namespace, key.Name
	}
	slices.SortFunc(samples, func(a, b v1alpha1.ObjectRef) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return samples
}
