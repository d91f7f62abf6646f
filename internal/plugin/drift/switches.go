package drift

import (
	"regexp"
	"slices"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// switchKey matches the labels and annotations that pause a controller or inject a sidecar. policies/examples/switches.rego denies the same.
var switchKey = regexp.MustCompile(`pause|suspend|hibernat|inject|^istio\.io/(rev|dataplane-mode)$`)

func isSwitchKey(path fields.Path) bool {
	key, isKey := path.MetadataKey()
	return isKey && switchKey.MatchString(key)
}

func isSuspension(path fields.Path) bool {
	return path.Is("spec", "suspend") || path.Is("spec", "paused")
}

// isOff is true of a switch that someone has turned off again. Turning an injection off is a change of its own.
func isOff(path fields.Path, value *jsonview.Value) bool {
	if isSuspension(path) {
		return !value.IsTrue()
	}
	key, _ := path.MetadataKey()
	return isSwitchKey(path) && value.Text() == "false" && !slices.Contains(switchKey.FindAllString(key, -1), "inject")
}
