package declared

import (
	"slices"

	"k8s.io/client-go/kubernetes/scheme"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Sync tells what an engine's write shows of Git. It implements hold.Git.
type Sync struct {
	before, after *Fields
	// applies is set if the write sends Git's manifest, and is not the engine's own bookkeeping.
	applies bool
}

// ReadSync reads an engine's write. fieldManager is the one in the request's options.
func ReadSync(known ownership.Cluster, write gitops.Write, management *ownership.Management, fieldManager string) Sync {
	return Sync{
		before:  Read(known, write.Subject, management, nil),
		after:   Read(known, gitops.Subject{Ref: write.Ref, Old: write.New}, management, nil),
		applies: management.Kind.Engine.Role(fieldManager) == gitops.Applier && !onlyTakesOver(write) && !onlyPatches(management, write),
	}
}

// onlyTakesOver recognises the write with which an engine makes kubectl's fields its own before it applies.
func onlyTakesOver(write gitops.Write) bool {
	dropped := slices.ContainsFunc(write.Old.Managers(), func(manager fields.Manager) bool {
		return !slices.ContainsFunc(write.New.Managers(), manager.SameEntry)
	})
	return dropped && !slices.ContainsFunc(fields.Diff(write.Old, write.New), func(change fields.Change) bool {
		return !change.Path.IsBookkeeping() && !change.Path.Is("metadata", "annotations", fields.LastApplied)
	})
}

// onlyPatches recognises a write by an engine that applies server-side, but is not an apply. helm-controller
// corrects drift that way. Such a write leaves the engine with fields that its manifest may never have had this value in.
func onlyPatches(management *ownership.Management, write gitops.Write) bool {
	applies, updates := false, false
	for _, manager := range write.New.Managers() {
		if !management.Kind.Engine.Role(manager.Name).WritesGit() || manager.Subresource != "" {
			continue
		}
		unchanged := slices.ContainsFunc(write.Old.Managers(), func(old fields.Manager) bool { return old.SameEntry(manager) && old.Time == manager.Time })
		applies, updates = applies || manager.Applied, updates || !manager.Applied && !unchanged
	}
	return applies && updates
}

// Unchanged implements hold.Git.
func (w Sync) Unchanged(edit handedit.Edit) (unchanged, known bool) {
	if w.before.manifest == nil || w.after.manifest == nil {
		return false, false
	}
	return jsonview.Equal(w.before.inManifest(edit.Path), w.after.inManifest(edit.Path)), true
}

// Has implements hold.Git.
func (w Sync) Has(edit handedit.Edit) bool {
	git, wasDeclared := w.after, edit.Changes[0].Class == v1alpha1.ClassDeclared
	switch {
	case git.manifest != nil:
		return git.InManifest(edit)
	case !w.applies:
		return false
	case git.appliedAt == "" && edit.Changes[0].Evidence.HeldInDryRun:
		return false // This may be a correction of other fields. The engine's next dry run will tell.
	case edit.After == nil:
		return wasDeclared
	case !wasDeclared:
		return slices.ContainsFunc(git.engine, func(manager fields.Manager) bool { return manager.Names(edit.Path) }) ||
			git.isSecretValue(edit.Path) && git.engineOwns(edit.Path)
	default:
		// Helm 3 claims nothing that it does not change, but would have reset a declared field of a built-in kind.
		return git.engineOwns(edit.Path) || git.appliedAt == "" && isBuiltIn(edit.Changes[0].Object)
	}
}

func isBuiltIn(object v1alpha1.ObjectRef) bool { return scheme.Scheme.IsGroupRegistered(object.Group) }

// satisfies reports whether live is what the manifest declares, give or take the server's defaults.
func satisfies(path fields.Path, declared, live *jsonview.Value) bool {
	members := declared.Members()
	switch {
	case declared.IsObject() && live.IsObject():
		for i := range members {
			key, value := members[i].Key, members[i].Value()
			if value != nil && !satisfies(append(slices.Clip(path), fields.Step{Field: key}), value, live.Get(key)) {
				return false
			}
		}
		return true
	case declared.IsList() && live.IsList():
		return slices.EqualFunc(members, live.Members(), func(a, b jsonview.Member) bool { return satisfies(path, a.Value(), b.Value()) })
	default:
		return declared != nil && sameValue(path, declared, live)
	}
}
