package fields

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// IsBookkeeping is true of what the API server and Kubernetes' controllers keep for themselves.
func (p Path) IsBookkeeping() bool {
	if p.Under("status") {
		return true
	}
	if !p.Under("metadata") || len(p) < 2 {
		return false
	}
	switch key, _ := p.MetadataKey(); key {
	case "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation", "kubernetes.io/metadata.name":
		return true
	}
	switch p[1].Field {
	case "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink", "deletionTimestamp", "deletionGracePeriodSeconds":
		return true
	default:
		return false
	}
}

// IsQuantity is true of the fields whose values the API server respells, such as 0.5 to 500m.
func (p Path) IsQuantity() bool {
	return slices.ContainsFunc(p, func(step Step) bool { return step.Field == "resources" || step.Field == "hard" })
}

// RemoveAll removes some fields, each given as its names with dots between them.
func RemoveAll(object map[string]any, names ...string) {
	for _, name := range names {
		unstructured.RemoveNestedField(object, strings.Split(name, ".")...)
	}
}
