package drift

import (
	"cmp"
	"context"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
)

// classified asks how the guard would class each field, had it been set just now, and keeps those that are drift.
func (i *inspection) classified(ctx context.Context, candidates []Field) (drifted []Field) {
	if len(candidates) == 0 {
		return nil
	}
	object := i.withoutHandManifest().Unstructured()
	for n, field := range candidates {
		candidates[n].Edit.Position = field.Edit.Path.Position(object)
	}
	for _, field := range candidates {
		if i.markAt(field) != gitops.Tracking {
			field.Edit.Path.Set(object, field.Edit.Before, 0)
		}
	}
	before := gitops.Subject{Ref: i.Ref}
	before.Old, _ = fields.ObjectFrom(object) // It came from JSON, so it encodes.
	// An exemption that was set by hand must not hide what it protects.
	management, _ := i.known.Resolve(ctx, before)
	management = cmp.Or(management, i.management)

	for _, field := range candidates {
		path := field.Edit.Path
		classed := classify.Write(ctx, i.known, classify.Input{
			// An engine's UI has an account of its field manager's name, and some of its writes are its own bookkeeping.
			Write:      gitops.Write{Subject: before, New: i.Old, User: gitops.Account(i.Ref.Namespace, field.Tool)},
			Management: management, FieldManager: field.Tool, Hasher: handedit.NewHasher(nil),
			Changes: []fields.Change{{Path: path, Old: before.Old.At(path), New: i.Old.At(path)}},
		}).Changes
		if len(classed) == 0 || !slices.Equal(classed[0].Path, path) || classed[0].Transient || i.markAt(field) == gitops.Tracking {
			continue
		}
		if field.Class = classed[0].Class; field.Class != v1alpha1.ClassIgnored && field.Class != v1alpha1.ClassRoutine {
			field.Switch, field.Field = isSuspension(path) || isSwitchKey(path) || i.markAt(field) == gitops.Exemption, field.shown(i.Ref)
			drifted = append(drifted, field)
		}
	}
	return drifted
}

func (i *inspection) markAt(field Field) gitops.Mark {
	return classify.MarkAt(i.known, i.Subject, field.Edit.Path)
}
