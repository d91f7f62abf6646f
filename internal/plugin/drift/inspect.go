package drift

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/declared"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/slice"
)

// IsPersonsTool reports whether what a field manager writes can be drift. A pause is the guard's to put back.
func IsPersonsTool(manager string) bool {
	return engines.IsPersonsTool(manager) && !fields.IsPauseManager(manager) || manager == fluxCommand
}

// HandManagers are the entries of managedFields that people's tools have left, newest first.
func HandManagers(object *fields.Object) []fields.Manager {
	managers := slice.Where(object.Managers(), func(manager fields.Manager) bool {
		return IsPersonsTool(manager.Name) && !isBootstrapOfFlux(manager) && manager.Subresource != "status"
	})
	slices.SortStableFunc(managers, func(a, b fields.Manager) int { return cmp.Compare(b.Time, a.Time) })
	return managers
}

// inspection looks at one object.
type inspection struct {
	gitops.Subject
	known      ownership.Cluster
	management *ownership.Management
	git        *declared.Fields
	managers   []fields.Manager
}

// FieldsOf finds the fields of a managed object that a person's tool wrote, and that are not as Git has them. It leaves
// out what the guard would let anyone write, such as a restart or an ignored field. Windows are the caller's business.
func FieldsOf(ctx context.Context, known ownership.Cluster, subject gitops.Subject, management *ownership.Management) []Field {
	i := inspection{Subject: subject, known: known, management: management, managers: HandManagers(subject.Old)}
	if len(i.managers) == 0 {
		return nil
	}
	i.git = declared.Read(known, gitops.Subject{Ref: subject.Ref, Old: i.withoutHandManifest()}, management, nil)
	var found []Field
	for _, manager := range i.managers {
		for _, field := range i.writtenBy(ctx, manager) {
			if !slices.ContainsFunc(found, func(other Field) bool { return other.Edit.Path.Overlaps(field.Edit.Path) }) {
				found = append(found, field)
			}
		}
	}
	found = i.classified(ctx, found)
	slices.SortFunc(found, func(a, b Field) int { return cmp.Compare(a.Path, b.Path) })
	return found
}

// withoutHandManifest takes out the manifest of a person's kubectl apply, which can have the engine's mark and so pass for Git's.
func (i *inspection) withoutHandManifest() *fields.Object {
	lastApplied := fields.Annotation(fields.LastApplied)
	if !slices.ContainsFunc(i.managers, func(manager fields.Manager) bool { return manager.Owns(lastApplied) }) {
		return i.Old
	}
	object := i.Old.Unstructured()
	lastApplied.Remove(object)
	without, _ := fields.ObjectFrom(object) // It came from JSON, so it encodes.
	return without
}

// pathsOf are a manager's fields, as far as they can be told from those that it may have created the object with.
func (i *inspection) pathsOf(manager fields.Manager) (paths []fields.Path, mayHaveCreated bool) {
	paths = slices.Collect(manager.Without(fields.Manager{}))
	if !fields.WritesWholeObjects(manager.Name) || manager.Subresource != "" {
		return paths, false
	}
	if !i.git.IsComplete() {
		if isHelm(manager.Name) || timeOf(manager).Before(i.git.EngineWroteAt()) {
			return nil, true // The engine has left nothing to compare its fields with.
		}
		// kubectl apply --server-side takes every field from an engine that applies client-side. Its manifest shows which it meant.
		if manifest := i.Old.LastApplied(); manifest.Value != nil {
			paths = slice.Where(paths, func(path fields.Path) bool { return manifest.At(path) != nil })
		}
	}
	return paths, isHelm(manager.Name) || slices.ContainsFunc(paths, func(path fields.Path) bool { return i.git.Declares(path) == declared.Yes })
}

// writtenBy lists a manager's fields that differ from Git, or may.
func (i *inspection) writtenBy(ctx context.Context, manager fields.Manager) (written []Field) {
	paths, mayHaveCreated := i.pathsOf(manager)
	replicas := i.known.ReplicasOf(ctx, i.Ref)
	for _, path := range paths {
		path = i.widened(path, mayHaveCreated)
		live := i.Old.At(path)
		if live == nil || i.Old.IsShell(path) && !i.wasAdded(path) {
			continue
		}
		field := newField(i.Old, path, manager)
		field.Edit.Before, field.IsReplicas = i.git.Value(path).Decode(), manager.Subresource == "scale" || slices.Equal(path, replicas)
		certainty := i.git.Declares(path)
		switch {
		case certainty == declared.Yes && !i.differsFromManifest(field.Edit, mayHaveCreated):
		case certainty != declared.Yes && mayHaveCreated && mayBeDefault(path, manager):
		case field.IsReplicas && (certainty == declared.No || i.known.Autoscaler(ctx, i.Ref).Name != ""):
		case certainty != declared.Yes && isOff(path, live):
		default:
			field.Unconfirmed = certainty != declared.Yes && !isSuspension(path) && !i.isAbsentFromGit(path, timeOf(manager))
			written = append(written, field)
		}
	}
	return written
}

// widened is the list item or the map that a field was added with, so that a sidecar or a probe is one finding.
// Whoever created an object added all of its maps, defaults included.
func (i *inspection) widened(path fields.Path, onlyToItems bool) fields.Path {
	for depth, step := range path {
		if unit := path[:depth+1]; (step.Key != "" || !onlyToItems) && i.wasAdded(unit) {
			return unit
		}
	}
	return path
}

// wasAdded is true of an item or a map that a person added.
func (i *inspection) wasAdded(unit fields.Path) bool {
	isAdder := func(manager fields.Manager) bool { return manager.Added(unit) }
	if !slices.ContainsFunc(i.managers, isAdder) || !i.Old.IsUnit(unit) || i.git.Declares(unit) == declared.Yes {
		return false
	}
	if i.git.EngineWroteAt().IsZero() && !i.git.AddedByHand(unit) {
		return false // Whoever has taken every field from the engine has its items too.
	}
	// A map is not one person's if a program has a field in it, or if it may have come with a restart's stamp.
	isShared := func(manager fields.Manager) bool { return !IsPersonsTool(manager.Name) && manager.Names(unit) }
	value := i.Old.At(unit)
	hasAnnotations := value.Get("annotations") != nil || value.Get("metadata", "annotations") != nil
	return unit[len(unit)-1].Key != "" || !hasAnnotations && !slices.ContainsFunc(i.Old.Managers(), isShared)
}

// differsFromManifest allows for the defaults that the server adds to a list's items, and to all that a creator sends.
func (i *inspection) differsFromManifest(edit handedit.Edit, mayHaveCreated bool) bool {
	live := i.Old.At(edit.Path)
	if !i.git.HasManifest() || i.git.Sets(edit.Path, live) || mayHaveCreated && i.management.Listing.InSync() {
		return false
	}
	return !live.IsList() && !mayHaveCreated || !i.git.InManifest(edit)
}

// isAbsentFromGit needs evidence, since a write by hand takes a field from an engine that applies server-side.
func (i *inspection) isAbsentFromGit(path fields.Path, writtenAt time.Time) bool {
	switch {
	case i.git.HasManifest() || i.git.AddedByHand(path):
		return true
	case i.git.Declares(path) != declared.No:
		return false
	case i.management.Listing != gitops.Corrected:
		return true
	default:
		// The engine takes back what Git sets, but only once it has looked, and only if nothing exempts the object.
		hasLooked := i.management.ComparedAt.After(writtenAt) || i.git.EngineWroteAt().After(writtenAt)
		return hasLooked && len(i.management.Ignore) == 0
	}
}

// mayBeDefault is false of list items, data keys and switches among the labels and annotations, which the server does not make up.
// A server-side apply is credited with no defaults, but Helm adds labels and annotations of its own.
func mayBeDefault(path fields.Path, manager fields.Manager) bool {
	if manager.Applied && (!isHelm(manager.Name) || !path.Under("metadata")) {
		return false
	}
	return !isSwitchKey(path) && path[len(path)-1].Key == "" && !path.Under("data") && !path.Under("binaryData")
}
