package declared

import (
	"slices"

	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/slice"
)

// IsComplete reports whether the engine has left a trace of all that Git sets: its manifest, or a server-side apply.
// An engine that only updates, as Helm 3 does, has just the fields that it has changed.
func (g *Fields) IsComplete() bool { return g.manifest != nil || g.appliedAt != "" }

// HasManifest reports whether the object keeps the manifest of the engine's last client-side apply.
func (g *Fields) HasManifest() bool { return g.manifest != nil }

// Value is what that manifest gives a field. It is nil if there is no manifest.
func (g *Fields) Value(path fields.Path) *jsonview.Value {
	if g.manifest == nil {
		return nil
	}
	return g.inManifest(path)
}

// AddedByHand reports whether a field is within a list item or a map that a hand tool added, and of which the engine has nothing.
// Changing one of Git's would have left the item or the map itself with the engine.
func (g *Fields) AddedByHand(path fields.Path) bool {
	for depth := range path {
		unit := path[:depth+1]
		isAdder := func(other fields.Manager) bool { return other.Added(unit) && g.isHandEdit(other) }
		if slices.ContainsFunc(g.others, isAdder) && g.object.IsUnit(unit) && g.Declares(unit) != Yes {
			return true
		}
	}
	return false
}

// IsOnlyByHand reports whether a field's value is a person's alone, and no trace or record shows that Git sets the field.
// Git may set it all the same, if someone took it from an engine that applies server-side.
func (g *Fields) IsOnlyByHand(path fields.Path) bool {
	owners := slice.Where(g.others, func(other fields.Manager) bool { return other.Owns(path) })
	isOwned := len(owners) > 0 && len(slice.Where(owners, g.isHandEdit)) == len(owners)
	return g.Declares(path) != Yes && (isOwned || g.AddedByHand(path))
}

// isHandEdit is false of an entry that may be the creator's, since an engine that only updates claims nothing of an object that it takes over.
func (g *Fields) isHandEdit(entry fields.Manager) bool {
	return engines.IsPersonsTool(entry.Name) && (g.IsComplete() || !fields.WritesWholeObjects(entry.Name))
}
