// Package declared tells which fields of an object Git sets, from what its engine has left on it.
package declared

import (
	"encoding/base64"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Certainty is how sure it is that Git sets a field.
type Certainty int

// The certainties.
const (
	No Certainty = iota
	// Assumed is for a field that someone else has taken over, which hides whether Git sets it.
	Assumed
	Yes
)

// Fields tells what Git declares for one object.
type Fields struct {
	object     *fields.Object
	secret     bool
	management *ownership.Management
	// recorded has the fields that a window's record shows as declared, and so outlives the engine's traces.
	recorded map[string]*v1alpha1.Change

	// manifest is the last client-side apply, if that was the engine's.
	manifest *fields.Object
	// engine are the engine's entries in managedFields, and others the rest.
	engine, others []fields.Manager
	appliedAt      string
}

// Read reads an object's traces. records are the changes that windows have recorded on it.
func Read(known ownership.Cluster, subject gitops.Subject, management *ownership.Management, records []*v1alpha1.Change) *Fields {
	git := &Fields{object: subject.Old, secret: subject.Ref.IsSecret(), management: management}
	ownsLastApplied := false
	for _, manager := range subject.Old.Managers() {
		if !management.Kind.Engine.Role(manager.Name).WritesGit() || manager.Subresource != "" {
			git.others = append(git.others, manager)
			continue
		}
		git.engine = append(git.engine, manager)
		if manager.Applied {
			git.appliedAt = max(git.appliedAt, manager.Time, "0")
		}
		ownsLastApplied = ownsLastApplied || manager.Owns(fields.Annotation(fields.LastApplied))
	}
	// An object that a person has created anew can have the engine's mark in a last-applied of their own.
	isPersonsCopy := len(git.engine) == 0 && slices.ContainsFunc(git.others, func(manager fields.Manager) bool {
		return manager.Name == fields.ReplaceManager && manager.Owns(fields.Annotation(fields.LastApplied))
	})
	if git.appliedAt == "" && !isPersonsCopy {
		if manifest := subject.Old.LastApplied(); manifest.Value != nil && (ownsLastApplied || hasTrackingMark(known, subject.Old, manifest)) {
			git.manifest = manifest
		}
	}
	for _, record := range records {
		path, err := fields.ParseSteps(record.Steps)
		if err == nil && (record.Class == v1alpha1.ClassDeclared || record.Outcome == v1alpha1.OutcomeInGit) {
			if git.recorded == nil {
				git.recorded = map[string]*v1alpha1.Change{}
			}
			if earlier := git.recorded[path.ID()]; earlier == nil || earlier.At.Before(&record.At) {
				git.recorded[path.ID()] = record
			}
		}
	}
	return git
}

func hasTrackingMark(known ownership.Cluster, object, manifest *fields.Object) bool {
	isTracking := func(member jsonview.Member) bool { return known.Mark(object, member.Key) == gitops.Tracking }
	return slices.ContainsFunc(manifest.Get("metadata", "annotations").Members(), isTracking) ||
		slices.ContainsFunc(manifest.Get("metadata", "labels").Members(), isTracking)
}

// Declares tells whether Git sets a field.
func (g *Fields) Declares(path fields.Path) Certainty {
	if g.manifest != nil {
		if g.inManifest(path) != nil {
			return Yes
		}
		return No
	}
	if g.engineOwns(path) {
		return Yes
	}
	if len(g.recorded) > 0 {
		// Once the engine has applied again, its own entry is the better evidence.
		if record := g.recorded[path.ID()]; record != nil && (!record.Outcome.Settled() || !g.appliedAfter(takenFromEngineAt(record))) {
			return Yes
		}
	}
	if g.object.At(path) == nil {
		return No
	}
	if len(g.engine) == 0 {
		return Assumed
	}
	// An engine takes back what Git sets, so a field that it has left to another manager is not Git's.
	if slices.ContainsFunc(g.others, func(other fields.Manager) bool {
		return other.Owns(path) && !g.appliedAfter(other.Time) && !g.vouchesFor(other)
	}) {
		return Assumed
	}
	return No
}

// takenFromEngineAt is when a change's field was last written by hand. An engine that applies while a fix is held gets
// the field back, and loses it again to whoever undoes the fix.
func takenFromEngineAt(change *v1alpha1.Change) string {
	at := change.At.Time
	if change.Cause == v1alpha1.CauseEdited && change.SettledAt != nil {
		at = change.SettledAt.Time
	}
	return at.UTC().Format(time.RFC3339)
}

// vouchesFor reports whether the owner's status shows that a manager's fields are not Git's. It must
// be newer than a controller's write. A person's was judged by the guard, and a scale has no time.
func (g *Fields) vouchesFor(other fields.Manager) bool {
	return g.management.Listing.InSync() &&
		(fields.IsHandTool(other.Name) || other.Time < g.management.ComparedAt.UTC().Format(time.RFC3339))
}

// MayHaveLost is true of a field that kubectl may have taken from the engine, as in a Job. From a scale to zero on, scales leave no manager.
func (g *Fields) MayHaveLost(path fields.Path, isReplicas bool) bool {
	return g.manifest == nil && (isReplicas ||
		slices.ContainsFunc(g.others, func(other fields.Manager) bool { return fields.IsHandTool(other.Name) && other.Owns(path) }))
}

// HasLost reports whether a field is among those taken, and the engine has not had its turn to take it back.
func (g *Fields) HasLost(path fields.Path, taken map[string]Taking) bool {
	taking, isTaken := taken[path.String()]
	at := taking.At
	return isTaken && !g.appliedAfter(at.UTC().Format(time.RFC3339)) && (!g.management.Listing.InSync() || !g.management.ComparedAt.After(at))
}

// SameVersion reports whether the engine wrote the object in the API version of this request. In
// another, a field that Git sets may go by another name.
func (g *Fields) SameVersion() bool {
	version := g.object.Get("apiVersion").Text()
	if g.manifest != nil {
		return g.manifest.Get("apiVersion").Text() == version
	}
	return !slices.ContainsFunc(g.engine, func(manager fields.Manager) bool { return manager.APIVersion != version })
}

func (g *Fields) appliedAfter(moment string) bool { return moment != "" && g.appliedAt > moment }

func (g *Fields) engineOwns(path fields.Path) bool {
	return slices.ContainsFunc(g.engine, func(manager fields.Manager) bool {
		return manager.Owns(path) || g.isSecretValue(path) && manager.Owns(fields.Of("stringData", path[1].Field))
	})
}

func (g *Fields) isSecretValue(path fields.Path) bool {
	return g.secret && len(path) == 2 && path.Under("data")
}

func (g *Fields) inManifest(path fields.Path) *jsonview.Value {
	if g.isSecretValue(path) {
		if text := g.manifest.Get("stringData", path[1].Field); text != nil {
			encoded, _ := jsonview.From(base64.StdEncoding.EncodeToString([]byte(text.Text())))
			return encoded
		}
	}
	return g.manifest.At(path)
}

// Sets reports whether the manifest proves that Git gives a field exactly this value.
func (g *Fields) Sets(path fields.Path, value *jsonview.Value) bool {
	return g.manifest != nil && value != nil && sameValue(path, g.inManifest(path), value)
}

// sameValue allows for the API server's rewriting of quantities, such as 0.5 to 500m.
func sameValue(path fields.Path, declared, live *jsonview.Value) bool {
	if jsonview.Equal(declared, live) {
		return true
	}
	if !path.IsQuantity() {
		return false
	}
	var a, b resource.Quantity
	short := declared != nil && live != nil && len(declared.Raw()) < 32 && len(live.Raw()) < 32
	return short && declared.Into(&a) == nil && live.Into(&b) == nil && a.String() == b.String()
}
