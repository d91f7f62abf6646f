// Package gitops says what a GitOps engine must answer.
// Only the packages beneath it know Argo CD from Flux.
package gitops

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
)

// Engine is an adapter for one GitOps engine. It keeps no state.
type Engine interface {
	// Kinds are what the engine needs in the catalog. The digests of its owner kinds are *Owner.
	Kinds() []catalog.Kind
	// Identities are the user names of the engine's controllers, and of its UI. A * matches any text.
	Identities(*config.Config) (controllers, ui []string)
	// Role tells what a field manager is to this engine.
	Role(manager string) Role

	// Claims reads an object's marks.
	Claims(View, Subject) []Claim
	// AsOwner names the object, if it is one of the engine's owners.
	AsOwner(v1alpha1.ObjectRef) (v1alpha1.OwnerRef, bool)
	// OwnerKey is the reverse of AsOwner.
	OwnerKey(v1alpha1.OwnerRef) (catalog.Key, bool)
	// Treatment says how an owner manages an object. The owner is nil if it cannot be read.
	Treatment(View, Subject, *Owner) Treatment

	// RunsAsHook reports whether an object's annotations make it a hook to this engine. The object need not be marked.
	RunsAsHook(*fields.Object) bool

	// Mark tells what a label or annotation of the object is to this engine.
	Mark(view View, object *fields.Object, key string) Mark
	// TrustedStatus are the parts of an owner's status that a plain update can write, and that the guard or the engine acts on.
	TrustedStatus() []fields.Path
	// Rule classes a change to which the engine gives a meaning of its own. declared tells whether Git sets the field.
	Rule(write Write, change fields.Change, declared bool) (Ruling, bool)
}

// View is what is known of the cluster.
type View struct {
	Catalog *catalog.Catalog
	Config  *config.Config
}

// Subject is the object of a request, as it was before.
type Subject struct {
	Ref v1alpha1.ObjectRef
	Old *fields.Object
}

// Write is a Subject and what it is to become. New has no value in a deletion.
type Write struct {
	Subject

	New *fields.Object
	// User is the writer's name.
	User string
}

// Role is what a field manager is to an engine.
type Role int

// The roles.
const (
	Stranger Role = iota
	// Applier writes Git's manifests with an explicit field manager.
	Applier
	// Replacer writes Git's manifests at times, and other things under the same name.
	Replacer
	// UI writes on behalf of people.
	UI
)

// WritesGit reports whether the fields that such a manager has are Git's.
func (r Role) WritesGit() bool { return r == Applier || r == Replacer }

// RoleAmong is what a field manager is to the first of the engines that knows it.
func RoleAmong(engines []Engine, manager string) Role {
	for _, engine := range engines {
		if role := engine.Role(manager); role != Stranger {
			return role
		}
	}
	return Stranger
}

// Mark is what a label or annotation is to an engine.
type Mark int

// The marks.
const (
	NoMark Mark = iota
	// Tracking ties an object to its owner.
	Tracking
	// Exemption changes how the engine treats the object.
	Exemption
)

// Claim is what a mark says.
type Claim struct {
	Owner v1alpha1.OwnerRef
	// Candidates are where the owner may be. There are none if it is known to be elsewhere.
	Candidates []catalog.Key
	// Doubtful marks may have been copied. They count only if the owner lists the object.
	Doubtful bool
	// Hook objects are missing from inventories, without being orphans. Anyone may delete one.
	Hook bool
	// Fault says why the mark cannot be read. Nothing else is set then.
	Fault error
}

// Treatment are an owner's settings, as they apply to one object.
type Treatment struct {
	Sources []v1alpha1.Source
	Ignore  []ignore.Rule
	// Account is the user name that the engine impersonates, if any.
	Account string
	// RemovesKubectlFields is set if the engine's next apply removes what kubectl added, unless KeptManager has it too.
	RemovesKubectlFields bool
	// RestartAdvice is said to someone who restarts a workload.
	RestartAdvice string
	// OtherAccounts may be impersonated in place of Account, if the guard cannot tell which of a project's entries applies.
	OtherAccounts []string
	// NeverDeletes is set if the owner leaves the object in place once Git has dropped it, and does not show whether Git has.
	NeverDeletes bool
	Recreation   Recreation
}

// Recreation says when an engine deletes an object that Git still has, and creates it again.
type Recreation int

// The recreations. The zero value also stands for an owner that cannot be read.
const (
	// MayRecreate is done if the API server refuses an update.
	MayRecreate Recreation = iota
	NeverRecreates
	// AlwaysRecreates is done in place of any update.
	AlwaysRecreates
)

// KeptManager is the field manager that Flux documents for hand edits that it must not remove.
const KeptManager = "flux-client-side-apply"

// Impersonates reports whether the owner may write as this user.
func (t Treatment) Impersonates(user string) bool {
	return user != "" && (user == t.Account || slices.Contains(t.OtherAccounts, user))
}

// Ruling is an engine's class for a change.
type Ruling struct {
	Class v1alpha1.Class
	// Transient changes are requests that the engine consumes.
	Transient bool
	// InitiatedBy is who the request says it is from.
	InitiatedBy string
}

// Routine is the ruling for a request that always works.
var Routine = Ruling{Class: v1alpha1.ClassRoutine}

// Accounts spells out the user names of ServiceAccounts in each of some namespaces.
func Accounts(namespaces []string, names ...string) []string {
	var users []string
	for _, namespace := range namespaces {
		for _, name := range names {
			users = append(users, Account(namespace, name))
		}
	}
	return users
}

// Account is the user name of a ServiceAccount.
func Account(namespace, name string) string { return "system:serviceaccount:" + namespace + ":" + name }

// WrittenBy reports whether managedFields allow that the engine wrote the object. An operator's
// copy of a mark fails this test.
func WrittenBy(engine Engine, object *fields.Object) bool {
	for _, manager := range object.Managers() {
		if engine.Role(manager.Name).WritesGit() {
			return true
		}
	}
	return len(object.Managers()) == 0 && !object.HasParent()
}

// Doubter is an engine whose owners show where it runs.
type Doubter interface {
	// Unrecognised says why the guard would not take the writes for an owner as the engine's. It is empty if it would.
	Unrecognised(View, *Owner) string
}
