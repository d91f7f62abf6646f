package hold

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"gitonly.dev/gitonly/internal/object/fields"
)

// isInvalidAt reports whether a field takes part in a combination that the API server refuses.
func isInvalidAt(object map[string]any, path fields.Path) bool {
	return repeatsPortName(object, path) || requestExceedsLimit(object, path) || minimumExceedsMaximum(object, path) || mountsMissingVolume(object, path)
}

func repeatsPortName(object map[string]any, path fields.Path) bool {
	at := indexOf(path, "ports")
	if at < 0 || at+1 >= len(path) {
		return false
	}
	name, named := append(slices.Clone(path[:at+2]), fields.Step{Field: "name"}).Get(object)
	namesakes := slices.DeleteFunc(namesIn(object, path[:at+1]), func(other any) bool { return other != name })
	return named && len(namesakes) > 1
}

func requestExceedsLimit(object map[string]any, path fields.Path) bool {
	at := indexOf(path, "resources")
	if at < 0 {
		return false
	}
	below := func(names ...string) fields.Path { return slices.Concat(path[:at+1], fields.Of(names...)) }
	value, _ := below("requests").Get(object)
	requests, _ := value.(map[string]any)
	for name := range requests {
		request, limit := below("requests", name), below("limits", name)
		if (path.Overlaps(request) || path.Overlaps(limit)) && exceeds(object, request, limit) {
			return true
		}
	}
	return false
}

func minimumExceedsMaximum(object map[string]any, path fields.Path) bool {
	minimum, maximum := fields.Of("spec", "minReplicas"), fields.Of("spec", "maxReplicas")
	return (slices.Equal(path, minimum) || slices.Equal(path, maximum)) && exceeds(object, minimum, maximum)
}

// mountsMissingVolume is true of a mount that names no volume, and of the removal of a volume that is mounted.
func mountsMissingVolume(object map[string]any, path fields.Path) bool {
	if at := indexOf(path, "volumes"); at >= 0 && at+2 == len(path) {
		_, present := path.Get(object)
		return !present && slices.Contains(mountedIn(object, path[:at]), path[at+1].KeyFields()["name"])
	}
	at := indexOf(path, "volumeMounts")
	if at < 2 || at+1 >= len(path) {
		return false
	}
	name, mounted := append(slices.Clone(path[:at+2]), fields.Step{Field: "name"}).Get(object)
	// A StatefulSet's pods also get a volume for each claim template.
	claims, _ := fields.Of("spec", "volumeClaimTemplates").Get(object)
	return mounted && claims == nil && !slices.Contains(namesIn(object, slices.Concat(path[:at-2], fields.Of("volumes"))), name)
}

func mountedIn(object map[string]any, podSpec fields.Path) []any {
	var names []any
	for _, list := range []string{"containers", "initContainers"} {
		value, _ := slices.Concat(podSpec, fields.Of(list)).Get(object)
		containers, _ := value.([]any)
		for _, container := range containers {
			names = append(names, namesIn(container, fields.Of("volumeMounts"))...)
		}
	}
	return names
}

func namesIn(object any, list fields.Path) []any {
	value, _ := list.Get(object)
	items, _ := value.([]any)
	var names []any
	for _, item := range items {
		if name, ok := fields.Of("name").Get(item); ok {
			names = append(names, fmt.Sprint(name))
		}
	}
	return names
}

// exceeds compares two numbers or quantities. It is false if either is missing.
func exceeds(object map[string]any, smaller, larger fields.Path) bool {
	a, _ := smaller.Get(object)
	b, _ := larger.Get(object)
	low, lowErr := resource.ParseQuantity(fmt.Sprint(a))
	high, highErr := resource.ParseQuantity(fmt.Sprint(b))
	return lowErr == nil && highErr == nil && low.Cmp(high) > 0
}

func indexOf(path fields.Path, name string) int { return slices.Index(path, fields.Step{Field: name}) }
