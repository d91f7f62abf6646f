package policy

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
)

// Passed is the verdict on a write that is allowed and not worth a record.
const Passed v1alpha1.Verdict = "passed"

// Rule is a reason to deny or to warn. The name of a class is one too.
type Rule string

// The rules that are not classes.
const (
	WindowUI         Rule = "window-ui"
	WindowPermission Rule = "window-permission"
	WindowProblem    Rule = "window-problem"
	ModePermission   Rule = "mode-permission"
	ModeInvalid      Rule = "mode-invalid"
	Create           Rule = "create"
	Orphan           Rule = "orphan"
	CustomPolicy     Rule = "policy"
	PolicyFailed     Rule = "policy-failed"
)

// IsAboutWindow reports whether the rule is why a window may not be opened, extended or used.
func (r Rule) IsAboutWindow() bool {
	return r == WindowUI || r == WindowPermission || r == WindowProblem
}

// Decision is the policy's answer.
type Decision struct {
	Verdict v1alpha1.Verdict `json:"verdict"`
	Mode    config.Mode      `json:"mode"`
	// Refused is set if the write must not go through. A dry run is told of a denial, but never refused.
	Refused bool `json:"refused"`
	// Objections are rules for denial, and Concerns for a warning.
	Objections []Rule `json:"objections"`
	Concerns   []Rule `json:"concerns"`
	// Excused is set if only an admin's allow keeps the write from being denied.
	Excused bool `json:"excused"`
	// UnderWindow is set if the changes belong in the window's record.
	UnderWindow bool   `json:"underWindow"`
	Custom      Custom `json:"custom"`
}

// Custom is what the admins' policies said.
type Custom struct {
	Deny  []string `json:"deny,omitempty"`
	Warn  []string `json:"warn,omitempty"`
	Allow []string `json:"allow,omitempty"`
	// Failure says why they could not be evaluated.
	Failure string `json:"failure,omitempty"`
}
