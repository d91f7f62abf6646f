package gitedit

import (
	"context"
	"errors"
	"fmt"

	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Lookup tells what Git gives the fields of live objects. It changes no file. The caller must Close it.
type Lookup struct{ draft *Draft }

// NewLookup fails rather than answer for an app that it cannot render in full, if isExact is set.
func NewLookup(options Options, isExact bool) Lookup {
	d := newDraft(options)
	d.isExact = isExact
	return Lookup{d}
}

// Close releases the checkouts.
func (l Lookup) Close() { l.draft.Close() }

// Value is what an app renders for the field of a request's only edit, or nil.
func (l Lookup) Value(ctx context.Context, request Request) (any, error) {
	edit, a := request.Edits[0], l.draft.appFor(ctx, request)
	if a.isSketch && l.draft.isExact {
		return nil, fmt.Errorf("%s cannot be read, so its settings are not known", a)
	}
	_, document, err := a.partWith(ctx, request.Object)
	if err != nil {
		return nil, namedError{err, l.draft.unknowns}
	}
	value := valueOn(document, edit)
	if request.Object.IsSecret() && edit.Path.Under("data") && len(edit.Path) == 2 {
		// A chart may make up another value each time, and SOPS encrypts it.
		if value != nil || valueAt(document, "stringData", edit.Path[1].Field) != nil {
			return nil, errors.New("Git sets this key, and gitonly takes no value of a Secret from Git") //nolint:staticcheck // Git is a name.
		}
	}
	if expand.HasUnknown(plain.JSON(value)) {
		return nil, errors.New("it comes from a variable whose value you may not read")
	}
	return value, nil
}

// IsInGit reports whether an edit's After is what the API server makes of its Before. Only a list's items may have gained defaults,
// since a map with one more key is another map.
func IsInGit(edit handedit.Edit) bool {
	before, isMap := edit.Before.(map[string]any)
	after, _ := edit.After.(map[string]any)
	isItem := edit.Path[len(edit.Path)-1].Key != ""
	return edit.Before != nil && becomes(edit.Before, edit.After) && (!isMap || isItem || len(before) == len(after))
}
