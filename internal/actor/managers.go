package actor

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/engine"
)

// IsHandTool reports whether a field manager is kubectl's, the plugin's or Helm's.
func IsHandTool(fieldManager string) bool {
	return strings.HasPrefix(fieldManager, "kubectl") || fieldManager == engine.PauseManager || strings.EqualFold(fieldManager, "helm")
}

// consoles are field managers that only someone at a screen gives rise to. The API server takes a client's from the
// first word of its User-Agent, which for every browser is Mozilla.
var consoles = []string{"mozilla", "dashboard", "dashboard-api", "kubernetes-dashboard", "headlamp", "headlamp-server", "k9s", "oc"}

// IsConsole reports whether a field manager is a browser's, a dashboard's or a terminal UI's.
func IsConsole(fieldManager string) bool {
	return slices.ContainsFunc(consoles, func(name string) bool { return strings.EqualFold(name, fieldManager) })
}
