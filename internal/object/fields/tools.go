package fields

import (
	"slices"
	"strings"
)

// PauseManager is the field manager of the fields that are set for a pause. It must not start with "kubectl": Flux and
// Flux Operator remove what such managers have set, also from a source whose writes never reach the guard.
const PauseManager = "gitonly-pause"

// ReplaceManager is the field manager of kubectl replace.
const ReplaceManager = "kubectl-replace"

// IsPauseManager also knows the name that is on the pauses of version 0.2.0.
func IsPauseManager(name string) bool { return name == PauseManager || name == "kubectl-gitonly-pause" }

// IsHandTool reports whether a field manager is kubectl's, the plugin's or Helm's.
func IsHandTool(fieldManager string) bool {
	return strings.HasPrefix(fieldManager, "kubectl") || fieldManager == PauseManager || strings.EqualFold(fieldManager, "helm")
}

// consoles are field managers that only someone at a screen gives rise to. The API server takes a client's from the
// first word of its User-Agent, which for every browser is Mozilla.
var consoles = []string{"mozilla", "dashboard", "dashboard-api", "kubernetes-dashboard", "headlamp", "headlamp-server", "k9s", "oc"}

// IsConsole reports whether a field manager is a browser's, a dashboard's or a terminal UI's.
func IsConsole(fieldManager string) bool {
	return slices.ContainsFunc(consoles, func(name string) bool { return strings.EqualFold(name, fieldManager) })
}
