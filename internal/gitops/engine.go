// Package gitops says what the adapter of a GitOps engine must answer. Start reading at OwnerKind.
//
// An engine's kinds, keys and fields appear only in files and folders that are named after it.
package gitops

import (
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
)

// Engine is what the owner kinds of one GitOps engine share. It keeps no state.
type Engine interface {
	// Name is how messages and records name the engine.
	Name() string
	OwnerKinds() []*OwnerKind
	// OtherKinds are what the adapter reads from the catalog, besides owners.
	OtherKinds() []catalog.Kind
	// Namespaces points to the setting that says where the engine runs. Its first default is the usual namespace.
	Namespaces(*config.Config) *[]string
	// Identities are the user names of the engine's controllers, and of its UI. A * matches any text.
	Identities(namespaces []string) (controllers, ui []string)
	// HubAccount is the user name of the ServiceAccount that the engine's tools make on a spoke. It is empty if they make none.
	HubAccount() string
	// SharesAccountWithUI reports whether people may be behind an engine's account. isOutsider is set if that account
	// writes an object of this engine, and is in no engine's namespace.
	SharesAccountWithUI(user string, isOutsider bool) bool
	// Role tells what a field manager is to this engine.
	Role(manager string) Role
	// Claims reads an object's marks.
	Claims(View, Subject) []Claim
	// Treatment says how an owner manages an object. The owner is nil if it cannot be read.
	Treatment(View, Subject, *Owner) Treatment
	// RunsAsHook reports whether an object's annotations make it a hook to this engine. The object need not be marked.
	RunsAsHook(*fields.Object) bool
	// Mark tells what a label or annotation of the object is to this engine.
	Mark(view View, object *fields.Object, key string) Mark
	// Rule classes a change to which the engine gives a meaning of its own. declared tells whether Git sets the field.
	Rule(write Write, change fields.Change, declared bool) (Ruling, bool)
}

// View is what is known of the cluster.
type View struct {
	Owners  Owners
	Catalog *catalog.Catalog
	Config  *config.Config
	// SeesHub reports whether anything but marks shows that a hub may deploy here. It may be nil.
	SeesHub func() bool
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
	Candidates []v1alpha1.OwnerRef
	// Doubtful marks may have been copied. They count only if the owner lists the object.
	Doubtful bool
	// Hook objects are missing from inventories, without being orphans. Anyone may delete one.
	Hook bool
	// Fault says why the mark cannot be read. Nothing else is set then.
	Fault error
}

// Treatment is an owner's settings, as they apply to one object.
type Treatment struct {
	Sources []v1alpha1.Source
	Ignore  []ignore.Rule
	// Account is the user name that the engine impersonates, if any.
	Account string
	// RemovesKubectlFields is set if the engine's next apply removes what kubectl added, unless KeptManager has it too.
	RemovesKubectlFields bool
	KeptManager          string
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
