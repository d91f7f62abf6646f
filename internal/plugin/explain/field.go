package explain

import (
	"context"
	"maps"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/declared"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// InGit says whether Git sets a field.
type InGit string

// The answers.
const (
	Yes InGit = "yes"
	No  InGit = "no"
	// Assumed is for a field that someone else has taken over, which hides whether Git sets it.
	Assumed InGit = "assumed"
)

var inGit = map[declared.Certainty]InGit{declared.Yes: Yes, declared.No: No, declared.Assumed: Assumed}

// Field is one field of a managed object.
type Field struct {
	Path string `json:"path"`
	// Value is shortened JSON. It is left out where it may be secret.
	Value string `json:"value,omitempty"`
	InGit InGit  `json:"inGit"`
	// Held is set if Value was set under a window, and is not in Git. GitValue is then what Git had, if that is known.
	Held     bool   `json:"held,omitempty"`
	GitValue string `json:"gitValue,omitempty"`
	// Class is the one that the guard gives a person's change of the field.
	Class     v1alpha1.Class `json:"class"`
	IgnoredBy string         `json:"ignoredBy,omitempty"`
	// SetBy are the field's managers, other than the engine.
	SetBy []string `json:"setBy,omitempty"`
}

const longestValue = 60

// Inspector asks the guard's own Evaluate about edits that nobody has made.
type Inspector struct {
	gitops.Subject

	snapshot   admission.Snapshot
	management *ownership.Management
	git        *declared.Fields
	// held are the edits that windows have made, and that are still live.
	held []handedit.Edit
	// Faults are the ignore rules that could not be used.
	Faults []string
}

// NewInspector takes the changes that windows have recorded on the object.
func NewInspector(known ownership.Cluster, subject gitops.Subject, management *ownership.Management, records []*v1alpha1.Change) *Inspector {
	outstanding := slice.Without(records, func(change *v1alpha1.Change) bool { return change.Outcome.Settled() })
	return &Inspector{
		Subject: subject, snapshot: snapshotOf(known, records), management: management,
		git:  declared.Read(known, subject, management, records),
		held: handedit.Net(subject.Old.Unstructured(), outstanding, nil),
	}
}

// InGit tells whether Git sets a field.
func (i *Inspector) InGit(path fields.Path) InGit { return inGit[i.git.Declares(path)] }

// Field classes a change of one field. It reports false for the server's bookkeeping and for a window's annotations.
func (i *Inspector) Field(ctx context.Context, path fields.Path) (Field, bool) {
	next, change := Edit(i.Old, path)
	classed := i.class(ctx, wire.Update, next)
	if len(classed) == 0 {
		return Field{}, false
	}
	field := Field{Path: path.String(), InGit: i.InGit(path), Class: classed[0].Class, IgnoredBy: classed[0].IgnoredBy}
	secret := engines.IsSecretField(i.Ref, path)
	if !secret {
		field.Value = shown(path, change.Old.Raw())
	}
	for _, edit := range i.held {
		if edit.Path.Contains(path) {
			field.Held = true
			if !secret {
				field.GitValue = shown(path, gitValue(edit, path))
			}
		}
	}
	for _, manager := range i.Old.Managers() {
		if !i.management.Kind.Engine.Role(manager.Name).WritesGit() && manager.Owns(path) && !slices.Contains(field.SetBy, manager.Name) {
			field.SetBy = append(field.SetBy, manager.Name)
		}
	}
	return field, true
}

// gitValue is JSON. It is empty if Git has no value for the field, or if the record does not show it.
func gitValue(edit handedit.Edit, path fields.Path) string {
	before := edit.Before
	if first := edit.Changes[0]; first.Drifted {
		before = handedit.Decode(first.Evidence.GitValue)
	}
	value, found := path[len(edit.Path):].Get(before)
	encoded, err := jsonview.From(value)
	if !found || err != nil || handedit.Concealed(value) {
		return ""
	}
	return encoded.Raw()
}

func shown(path fields.Path, json string) string {
	return plain.Shorten(strings.ReplaceAll(credential.Conceal(path.String(), json), `\u0026`, "&"), longestValue)
}

// Deletion classes the deletion of the whole object.
func (i *Inspector) Deletion(ctx context.Context) v1alpha1.Class {
	if classed := i.class(ctx, wire.Delete, fields.NewObject(nil)); len(classed) > 0 {
		return classed[0].Class
	}
	return ""
}

func (i *Inspector) class(ctx context.Context, operation string, next *fields.Object) []classify.Change {
	plan, err := admission.Evaluate(ctx, admission.Validate, &wire.Request{
		Operation: operation, User: somebody, FieldManager: "kubectl-edit", Object: i.Ref, Old: i.Old, New: next,
	}, i.snapshot)
	for _, fault := range append(plan.Classes.Faults, err) {
		if fault != nil && !slices.Contains(i.Faults, fault.Error()) {
			i.Faults = append(i.Faults, fault.Error())
		}
	}
	return plan.Classes.Changes
}

// Edit makes up a change of one field, to a value that is unlikely to be Git's.
func Edit(object *fields.Object, path fields.Path) (*fields.Object, fields.Change) {
	doc := object.Unstructured()
	value, _ := path.Get(doc)
	path.Set(doc, otherThan(value), 0)
	next, _ := fields.ObjectFrom(doc) // It came from JSON, so it encodes.
	return next, fields.Change{Path: path, Old: object.At(path), New: next.At(path)}
}

func otherThan(value any) any {
	const text, step = "edited-by-hand", 7919
	switch typed := value.(type) {
	case bool:
		return !typed
	case int64:
		return typed + step
	case float64:
		return typed + step
	case string:
		return typed + text
	case []any:
		return append(slices.Clip(typed), text)
	case map[string]any:
		other := maps.Clone(typed)
		other[text] = text
		return other
	default:
		return step
	}
}
