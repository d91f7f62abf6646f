// Package gitedit carries hand edits over to checkouts of the repositories that they belong in.
//
// It changes as few lines as it can, and either makes every edit or changes nothing. It never runs
// Git, or reads or writes outside a checkout. It reaches the network only through helm, for a chart.
package gitedit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Request is what is to become of one object: its Edits, or else Create or Delete.
type Request struct {
	Object v1alpha1.ObjectRef
	Owner  v1alpha1.OwnerRef
	// Sources are its owner's. Exactly one of them must declare the object.
	Sources []v1alpha1.Source
	// Live is the object with the edits made, or the one to create.
	Live           map[string]any
	Edits          []handedit.Edit
	Create, Delete bool
}

// File is a file that was written or removed, by its slash-separated path in the checkout Dir.
type File struct {
	Dir     string `json:"-"`
	Path    string `json:"path"`
	Created bool   `json:"created,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
}

// Value is a Helm value that was changed.
type Value struct {
	// Key is as helm --set takes it.
	Key string `json:"key"`
	// In is the file, or the part of one, that has it.
	In string `json:"in"`
}

// Refusal says why an object's edits cannot be written.
type Refusal struct {
	Object v1alpha1.ObjectRef
	Reason error
}

// RefusedError is the error of a Prepare that understood the checkouts, and cannot make the edits in them.
type RefusedError []Refusal

func (r RefusedError) Error() string {
	lines := make([]string, len(r))
	for i, refusal := range r {
		lines[i] = fmt.Sprintf("%s: %v", refusal.Object, refusal.Reason)
	}
	return strings.Join(lines, "\n")
}

// declaration is where a checkout declares an object: a plain manifest, or an overlay.
type declaration interface {
	fmt.Stringer
	// document is the object as it is declared now.
	document() (any, error)
	// edit carries out one edit. It may carry out others of the batch with it, and nothing else.
	edit(edit handedit.Edit, batch []Request) error
	// rewrite changes the document into another.
	rewrite(after any) error
	remove() error
}

// UnfitForGit says why a request's values must not be shown or written, if so.
func UnfitForGit(request Request) error {
	if request.Object.IsSecret() && !request.Delete {
		return errors.New("a Secret's values are never written to Git; change them where you keep your secrets")
	}
	if request.Create {
		if credential.In("", Manifest(request.Live)) {
			return errors.New("it holds a password or token, which is never written to Git; put that in a Secret")
		}
	}
	for _, edit := range request.Edits {
		if credential.In(edit.Path.String(), edit.After) {
			return fmt.Errorf("%s holds a password or token, which is never written to Git; put that in a Secret", edit.Path)
		}
		if handedit.Concealed(edit.Before) {
			return fmt.Errorf("the earlier value of %s was not recorded (it was very long, or held a credential), so it cannot be checked against the file", edit.Path)
		}
	}
	return nil
}

// inOrder puts removals first, after which new list items can go to their positions one by one.
func inOrder(edits []handedit.Edit) []handedit.Edit {
	rank := func(edit handedit.Edit) int {
		if edit.After == nil {
			return -1
		}
		return edit.Position
	}
	return slices.SortedStableFunc(slices.Values(edits), func(a, b handedit.Edit) int { return cmp.Compare(rank(a), rank(b)) })
}

// show writes a value for a message.
func show(value any) string {
	if value == nil {
		return "nothing"
	}
	return plain.Shorten(credential.Conceal("", plain.JSON(value)), 80)
}
