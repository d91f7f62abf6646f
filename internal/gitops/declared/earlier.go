package declared

import (
	"time"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Without a manifest, Git's value of a field shows only while the engine has that field. So the guard notes the value
// when it lets a controller overwrite one, and a person can then put it back.

// Taking is what the guard's records say of a field that Git sets, and that was changed outside any window.
type Taking struct {
	// At is when that last happened.
	At time.Time
	// GitValue is JSON: the value that the engine had set, when the field was last taken from the engine at GitValueAt. It may be empty.
	GitValue   string
	GitValueAt time.Time
}

// With adds a record of a write, in any order. gitValue may be empty.
func (t Taking) With(at time.Time, gitValue string) Taking {
	if at.After(t.At) {
		t.At = at
	}
	if gitValue != "" && at.After(t.GitValueAt) {
		t.GitValue, t.GitValueAt = gitValue, at
	}
	return t
}

// ShowsOnlyLive reports whether a field has Git's value, and nothing else on the object would show that once it is overwritten.
func (g *Fields) ShowsOnlyLive(path fields.Path) bool {
	record := g.recorded[path.ID()] // The engine also has a field whose fix it was made to keep.
	return g.manifest == nil && g.engineOwns(path) && (record == nil || record.Outcome.Settled())
}

// HidesValue is true of a field of which only the guard's records can know Git's value.
func (g *Fields) HidesValue(path fields.Path) bool {
	return g.manifest == nil && len(g.engine) > 0 && !g.engineOwns(path)
}

// Had reports whether a value is the one that the engine had set, and the engine has not written since.
func (g *Fields) Had(path fields.Path, value *jsonview.Value, taken map[string]Taking) bool {
	taking := taken[path.String()]
	return taking.GitValue != "" && taking.GitValue == value.Raw() && !g.EngineWroteAt().After(taking.GitValueAt)
}
