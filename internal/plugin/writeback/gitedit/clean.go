package gitedit

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

var (
	// serverAnnotations are prefixes of the annotations that tools and controllers keep for themselves.
	serverAnnotations = []string{
		fields.LastApplied, v1alpha1.AnnotationBreakGlass, v1alpha1.AnnotationPausedUntil, v1alpha1.AnnotationDriftedAt, v1alpha1.AnnotationLetSyncThrough,
		"deployment.kubernetes.io/", "deprecated.daemonset.template.generation",
		"pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner",
	}
	// allocated are the fields of a spec that the cluster chooses, by kind.
	allocated = map[string][]string{
		"Service":               {"clusterIP", "clusterIPs", "ipFamilies", "healthCheckNodePort"},
		"PersistentVolumeClaim": {"volumeName"},
		"Namespace":             {"finalizers"},
	}
	podDefaults = map[string]any{
		"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
		"securityContext": map[string]any{}, "terminationGracePeriodSeconds": int64(30),
	}
	specDefaults = map[string]map[string]any{
		"Service": {"type": "ClusterIP", "sessionAffinity": "None", "internalTrafficPolicy": "Cluster", "ipFamilyPolicy": "SingleStack"},
		"Deployment": {
			"progressDeadlineSeconds": int64(600), "revisionHistoryLimit": int64(10),
			"strategy": map[string]any{"type": "RollingUpdate", "rollingUpdate": map[string]any{"maxSurge": "25%", "maxUnavailable": "25%"}},
		},
		"CronJob":               {"concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": int64(3), "failedJobsHistoryLimit": int64(1)},
		"PersistentVolumeClaim": {"volumeMode": "Filesystem"},
	}
)

// IsServerAnnotation reports whether an annotation is one that Git should not have.
func IsServerAnnotation(key string) bool {
	return slices.ContainsFunc(serverAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// Manifest is a live object without what the server and its controllers filled in.
func Manifest(live map[string]any) map[string]any {
	id := identify(live)
	p := newPlan(v1alpha1.ObjectRef{Group: id.Group}, nil)
	manifest := asMap(p.withoutDefaults("", yamledit.Normalize(live)))
	delete(manifest, "status")

	metadata := asMap(manifest["metadata"])
	maps.DeleteFunc(asMap(metadata["annotations"]), func(key string, _ any) bool { return IsServerAnnotation(key) })
	delete(asMap(metadata["labels"]), "kubernetes.io/metadata.name")
	maps.DeleteFunc(metadata, func(key string, value any) bool {
		return key != "name" && key != "namespace" && (key != "labels" && key != "annotations" || len(asMap(value)) == 0)
	})
	if !slices.Contains([]string{"", "apps", "batch"}, id.Group) {
		return manifest
	}

	spec := asMap(manifest["spec"])
	maps.DeleteFunc(spec, func(key string, value any) bool { return slices.Contains(allocated[id.Kind], key) && value != "None" })
	dropDefaults(spec, specDefaults[id.Kind])
	for _, template := range []any{spec["template"], valueAt(spec, "jobTemplate", "spec", "template")} {
		dropDefaults(asMap(valueAt(template, "spec")), podDefaults)
	}
	if id.Kind == "ServiceAccount" {
		delete(manifest, "secrets")
	}
	return manifest
}

func dropDefaults(members, defaults map[string]any) {
	maps.DeleteFunc(members, func(key string, value any) bool { return reflect.DeepEqual(value, defaults[key]) })
}
