// Package gitedit carries hand edits over to checkouts of the repositories that they belong in.
//
// No edit is reasoned to be right. Each way to make one is tried in memory, the tidiest first, and is kept only if two things hold:
// the app, rendered as its engine does, has the fix and no other change, and no other app's render changes. An owner's own manifest
// is an object of the app that deploys it, so an edit there is proved in the same way. Start reading at app.
//
// It either makes every edit or changes nothing, and writes only inside a checkout.
package gitedit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Request is what is to become of one object: its Edits, or else Create or Delete.
type Request struct {
	Object v1alpha1.ObjectRef
	Owner  v1alpha1.OwnerRef
	// Sources are its owner's. Exactly one of them must declare the object.
	Sources []v1alpha1.Source
	// Ancestors and Neighbours are what the guard knows of other owners, if it has answered.
	Ancestors, Neighbours []protocol.Origin
	// Live is the object with the edits made, or the one to create.
	Live           map[string]any
	Edits          []handedit.Edit
	Create, Delete bool

	// id and whole are set for an owner's manifest: which rendered object it is, and what that is to become.
	id    identity
	whole any
}

// appliedTo is what a rendered object is to become. With an error, the plan says where it stopped.
func (r Request) appliedTo(document any) (*plan, error) {
	if r.whole != nil {
		return newPlan(r.Object, r.whole), nil
	}
	p := newPlan(r.Object, document)
	for _, edit := range inOrder(r.Edits) {
		if err := p.edit(edit); err != nil {
			p.failed = edit.Path
			return p, err
		}
	}
	return p, nil
}

// applied is the live object as the engine applied it, before the edits.
func (r Request) applied() map[string]any {
	before := asMap(yamledit.Normalize(r.Live))
	for _, edit := range r.Edits {
		edit.Path.Set(before, yamledit.Normalize(edit.Before), edit.Position)
	}
	return before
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

// Unwrap gives the reasons.
func (r RefusedError) Unwrap() (reasons []error) {
	for _, refusal := range r {
		reasons = append(reasons, refusal.Reason)
	}
	return reasons
}

func (r RefusedError) orNil() error {
	if len(r) == 0 {
		return nil
	}
	return r
}

// refuseEach edits one object at a time.
func refuseEach(requests []Request, edit func(Request) error) (refusals RefusedError) {
	for _, request := range requests {
		if err := edit(request); err != nil {
			refusals = append(refusals, Refusal{request.Object, err})
		}
	}
	return refusals
}

// CredentialError names a field that must not go to Git.
type CredentialError struct{ Path fields.Path }

func (e CredentialError) Error() string {
	return fmt.Sprintf("%s holds a password or token, which is never written to Git; put that in a Secret", e.Path)
}

// causes are several errors on one line.
type causes []error

func (c causes) Error() string {
	var texts []string
	for _, cause := range c {
		if !slices.Contains(texts, cause.Error()) {
			texts = append(texts, cause.Error())
		}
	}
	return strings.Join(texts, "; ")
}

func (c causes) Unwrap() []error { return c }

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
			return CredentialError{edit.Path}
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
