// Package protocol has the words by which the plugin recognises the guard's warnings, which carry no
// code. A plugin may talk to a guard of another release, so they must not change.
package protocol

// Each is part of one warning or denial.
const (
	CannotUse       = "gitonly cannot use this: "
	WouldDeny       = "gitonly would deny this"
	EmergencyGroup  = "allowed as a member of the emergency group"
	WindowOpenUntil = "break-glass is open until"
	NeedsNoWindow   = "needs no window"
	CannotHold      = "the window CANNOT hold a fix against self-heal"
	WaitsForHold    = "is not replaced while a window holds the break-glass change"
	StillSyncing    = "has a sync that is still running"
)
