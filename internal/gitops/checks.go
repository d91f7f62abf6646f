package gitops

import (
	"time"

	"gitonly.dev/gitonly/internal/object/fields"
)

// Checks is what `kubectl gitonly doctor` asks of an owner.
type Checks interface {
	// Flaws are the owner's settings that make GitOps unsafe.
	Flaws(owner *fields.Object) []Flaw
	// Lag has an empty State for an owner that is up to date.
	Lag(owner *fields.Object) Lag
	// MissingProtection is the annotation that would keep the owner from pruning an object. It is empty if it will not prune it.
	MissingProtection(owner, object *fields.Object) string
	// OverwritesIgnored reports whether a sync resets the fields that the owner ignores.
	OverwritesIgnored(owner *fields.Object) bool
}

// Flaw is one finding about an owner.
type Flaw struct {
	// Check is the id of one of doctor's checks.
	Check string
	// Message goes on from the owner's name.
	Message string
	// Advice says what Patch, a merge patch for the owner, does.
	Advice, Patch string
}

// NoSelfHeal is the flaw of an owner that leaves drift in place.
func NoSelfHeal(message, setting, patch string) Flaw {
	return Flaw{
		Check: "no-self-heal", Advice: "Bring any drift that must stay to Git, then " + setting, Patch: patch,
		Message: message + " Drift, and a fix whose window has ended, stay until an unrelated commit undoes them.",
	}
}

// Lag says how an owner is behind Git. It reads like "has not been Ready" for some time " (BuildFailed)".
type Lag struct {
	State, Detail string
	// Since is zero if only Events tell.
	Since time.Time
}

// Doubter is an Engine whose owners show where it runs.
type Doubter interface {
	// NamespacesValue is the chart's value that names the engine's namespaces.
	NamespacesValue() string
	HasSettingsIn(view View, namespace string) bool
	// Unrecognised is the namespace of an owner's engine, if the settings lack it. isRunning is set if the engine's settings are there.
	Unrecognised(View, *Owner) (namespace string, isRunning bool)
}
