package declared

import (
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// InManifest reports whether the manifest of the engine's last client-side apply has an edit.
func (g *Fields) InManifest(edit handedit.Edit) bool {
	switch {
	case g.manifest == nil:
		return false
	case edit.After == nil:
		return edit.Changes[0].Class == v1alpha1.ClassDeclared && g.inManifest(edit.Path) == nil
	default:
		return satisfies(edit.Path, g.inManifest(edit.Path), g.object.At(edit.Path))
	}
}

// LastWriter tells whether the engine or someone else has a field in managedFields.
func (g *Fields) LastWriter(path fields.Path) (engine, other bool) {
	return g.engineOwns(path), slices.ContainsFunc(g.others, func(manager fields.Manager) bool { return manager.Owns(path) })
}

// EngineWroteAt is when the engine last changed the object, or zero.
func (g *Fields) EngineWroteAt() time.Time {
	var latest string
	for _, manager := range g.engine {
		latest = max(latest, manager.Time)
	}
	at, _ := time.Parse(time.RFC3339, latest)
	return at
}

// Compares reports whether the engine would find the object out of sync if Git lacked an edit. That
// holds for a field that the engine's last apply set, because the next one would reset or remove it.
func (g *Fields) Compares(edit handedit.Edit) bool {
	first := edit.Changes[0]
	switch byEngine, byOther := g.LastWriter(edit.Path); {
	case edit.KeyLost || first.Class != v1alpha1.ClassDeclared:
		return false
	case g.manifest != nil:
		return g.inManifest(edit.Path) != nil && !g.sharesMergeKey(edit.Path)
	case edit.After == nil:
		return !first.Drifted
	default:
		return g.appliedAt != "" && byEngine && !byOther
	}
}

// partialMergeKeys are what a client-side apply tells list items apart by, where managedFields have a second key.
var partialMergeKeys = []string{"port", "containerPort", "topologyKey"}

// sharesMergeKey is true of a field in an item that a client-side apply confuses with another, such as port 53 for TCP and for UDP.
func (g *Fields) sharesMergeKey(path fields.Path) bool {
	for i, step := range path {
		for _, name := range partialMergeKeys {
			if step.Key == "" {
				break
			}
			value, sharing := g.object.At(path[:i+1]).Get(name), 0
			for item := range g.object.At(path[:i]).Items() {
				if value != nil && jsonview.Equal(item.Get(name), value) {
					sharing++
				}
			}
			if sharing > 1 && strings.Contains(step.Key, `"`+name+`":`) {
				return true
			}
		}
	}
	return false
}

// TakenOver reports whether a field that Git sets has a value that neither the engine nor a window accounts for.
func (g *Fields) TakenOver(path fields.Path) bool {
	record := g.recorded[path.ID()]
	return record != nil && record.Cause == v1alpha1.CauseOverwritten && g.manifest == nil && !g.engineOwns(path)
}
