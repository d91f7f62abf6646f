package results

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Field is a changed field, or a deleted object. An absent value is left out, and so are both if Concealed.
type Field struct {
	Object    v1alpha1.ObjectRef `json:"object"`
	Path      string             `json:"path,omitempty"`
	Before    any                `json:"before,omitempty"`
	After     any                `json:"after,omitempty"`
	Concealed bool               `json:"concealed,omitempty"`
	Deleted   bool               `json:"deleted,omitempty"`

	Summary string `json:"-"`
}

// Failure is a field that could not be written.
type Failure struct {
	Field `json:",inline"`

	Reason string `json:"reason"`
}

// OfChange is the field that a change is to.
func OfChange(change *v1alpha1.Change) Field {
	if change.IsDeletion() {
		return OfDeletion(change.Object)
	}
	return newField(change.Object, change.Path, handedit.Decode(change.Before), handedit.Decode(change.After))
}

// OfCreation stands for an object that was created.
func OfCreation(object v1alpha1.ObjectRef) Field { return Field{Object: object, Summary: "created"} }

// OfDeletion stands for an object that was deleted.
func OfDeletion(object v1alpha1.ObjectRef) Field {
	return Field{Object: object, Deleted: true, Summary: "deleted"}
}

// OfEdit is the field that an edit is to.
func OfEdit(object v1alpha1.ObjectRef, edit handedit.Edit) Field {
	// An edit's After comes from the live object, so it is hidden wherever the record hides it.
	if edit.After != nil && slices.ContainsFunc(edit.Changes, func(change *v1alpha1.Change) bool { return handedit.Concealed(handedit.Decode(change.After)) }) {
		edit.After = hidden{}
	}
	return newField(object, edit.Path.String(), edit.Before, edit.After)
}

func newField(object v1alpha1.ObjectRef, path string, before, after any) Field {
	// An earlier release's record may have a credential.
	conceal := func(value any) any {
		if handedit.Concealed(value) || credential.In(path, value) {
			return hidden{}
		}
		return value
	}
	before, after = conceal(before), conceal(after)
	result := Field{Object: object, Path: path, Before: before, After: after, Summary: path + ": " + transition(before, after)}
	if IsHidden(before) || IsHidden(after) {
		result.Before, result.After, result.Concealed = nil, nil, true
	}
	return result
}

// hidden stands for a value that is not to be shown.
type hidden struct{}

// IsHidden reports whether a value is concealed, or has a credential.
func IsHidden(value any) bool {
	_, marked := value.(hidden)
	return marked || handedit.Concealed(value) || credential.In("", value)
}

// transition reads like "3 -> 10".
func transition(before, after any) string {
	switch {
	case before == nil:
		return "added " + brief(after)
	case after == nil:
		return "removed " + brief(before)
	}
	if IsHidden(before) || IsHidden(after) {
		return brief(before) + " -> " + brief(after)
	}
	was, now := plain.Contrast(plain.JSON(before), plain.JSON(after), briefLength)
	return was + " -> " + now
}

const briefLength = 70

func brief(value any) string {
	if IsHidden(value) {
		return "(hidden)"
	}
	return plain.Shorten(plain.JSON(value), briefLength)
}
