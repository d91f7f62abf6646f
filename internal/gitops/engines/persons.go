package engines

import (
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
)

// IsPersonsTool reports whether a field manager is one that people write with: kubectl, Helm, a console, or an engine's UI.
func IsPersonsTool(manager string) bool {
	return fields.IsHandTool(manager) || fields.IsConsole(manager) || IsKeptManager(manager) || Role(manager) == gitops.UI
}
