package gitedit

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// becomes reports whether the API server could have stored live when it was sent inGit. The server
// adds defaults, drops empty values and rewrites quantities.
func becomes(inGit, live any) bool {
	switch inGit := inGit.(type) {
	case nil:
		return true
	case map[string]any:
		members, ok := live.(map[string]any)
		for key, member := range inGit {
			if !becomes(member, members[key]) {
				return false
			}
		}
		return ok || live == nil
	case []any:
		items, ok := live.([]any)
		return (ok || live == nil) && slices.EqualFunc(inGit, items, becomes)
	}
	if live == nil {
		return reflect.ValueOf(inGit).IsZero()
	}
	if inGit == live {
		return true
	}
	quantity, err := resource.ParseQuantity(fmt.Sprint(inGit))
	return err == nil && live == resource.NewMilliQuantity(quantity.MilliValue(), quantity.Format).String()
}

// onlyHoldsKeys reports whether a mapping of this name means the same empty as absent. Most do not:
// "emptyDir: {}" is a volume, and "podSelector: {}" selects every pod.
func onlyHoldsKeys(name string) bool {
	return slices.Contains([]string{"annotations", "labels", "data", "binaryData", "nodeSelector", "resources", "limits", "requests"}, name)
}

var (
	containerDefaults = map[string]any{
		"terminationMessagePath":   "/dev/termination-log",
		"terminationMessagePolicy": "File",
		"resources":                map[string]any{},
	}
	probeDefaults = map[string]any{
		"timeoutSeconds": int64(1), "periodSeconds": int64(10), "successThreshold": int64(1), "failureThreshold": int64(3),
	}
	fileModeDefaults = map[string]any{"defaultMode": int64(0o644)}

	// serverDefaults are by the name of the field that has them, or of the list whose items do.
	serverDefaults = map[string]map[string]any{
		"containers": containerDefaults, "initContainers": containerDefaults,
		"livenessProbe": probeDefaults, "readinessProbe": probeDefaults, "startupProbe": probeDefaults,
		"configMap": fileModeDefaults, "secret": fileModeDefaults, "projected": fileModeDefaults, "downwardAPI": fileModeDefaults,
		"ports":            {"protocol": "TCP"},
		"httpGet":          {"scheme": "HTTP"},
		"grpc":             {"service": ""},
		"fieldRef":         {"apiVersion": "v1"},
		"resourceFieldRef": {"divisor": "0"},
		"hostPath":         {"type": ""},
	}
)

// isDefault reports whether the server would fill in this member of the field called name.
func (p *plan) isDefault(name string, members map[string]any, key string) bool {
	// A custom resource has its own defaults, whatever its fields are called.
	if !slices.Contains([]string{"", "apps", "batch", "networking.k8s.io"}, p.object.Group) {
		return false
	}
	switch {
	case key == "targetPort" && name == "ports":
		return reflect.DeepEqual(members[key], members["port"])
	case key == "imagePullPolicy" && (name == "containers" || name == "initContainers"):
		if image := parseImage(textAt(members, "image")); image.tag == "latest" || image.tag+image.digest == "" {
			return members[key] == "Always"
		}
		return members[key] == "IfNotPresent"
	}
	value, ok := serverDefaults[name][key]
	return ok && reflect.DeepEqual(members[key], value)
}

func (p *plan) withoutDefaults(name string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		members := map[string]any{}
		for key, member := range value {
			if member != nil && !p.isDefault(name, value, key) {
				members[key] = p.withoutDefaults(key, member)
			}
		}
		return members
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = p.withoutDefaults(name, item)
		}
		return items
	default:
		return value
	}
}

type image struct{ name, tag, digest string }

func parseImage(reference string) image {
	name, digest, _ := strings.Cut(reference, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return image{name[:colon], name[colon+1:], digest}
	}
	return image{name: name, digest: digest}
}
