# The verdict on one write. This is the only place where the table in docs/reference/verdicts.md is decided.
#
# It is given no names, paths or values, and of each list or message only whether there is any. That
# lets the guard remember its answers. To tell it more, add to internal/admission/policy/opa/situation.go.
package gitonly

decision := {
	"verdict": verdict,
	"refused": refused,
	"mode": mode,
	"objections": objections,
	"concerns": concerns,
	"underWindow": under_window,
	"excused": excused,
}

verdict := "passed" if {
	input.actor.kind in {"engine", "system"}
} else := "emergency" if {
	input.actor.emergency
	uses_emergency_powers
} else := refusal[mode] if {
	count(objections) > 0
} else := "mode-changed" if {
	configures
} else := "break-glass" if {
	under_window
} else := window_verdicts[input.window.action] if {
	input.window.action != ""
} else := "allowed" if {
	excused
} else := "warned" if {
	count(concerns) > 0
} else := "allowed" if {
	input.actor.kind == "person"
	input.creation
} else := "allowed" if {
	input.actor.kind == "controller"
	managed
	worth_a_record
} else := "passed"

# Controllers label, annotate and finalize all day. A Job from Git runs kubectl as a person would, so all that it alters is recorded.
worth_a_record if count(input.changes.mark) + count(input.changes.declared) > 0

worth_a_record if input.addsOutsideMetadata

worth_a_record if {
	input.actor.startedBy == "git"
	alters
}

# A dry run is only told of its denial, so that kubectl diff and flux diff work.
default refused := false

refused if {
	verdict == "denied"
	not input.dryRun
}

refusal := {"enforce": "denied", "warn": "would-deny", "audit": "would-deny"}

window_verdicts := {"open": "window-opened", "extend": "window-extended", "close": "window-closed"}

# The labels by which a Namespace configures the guard, as far as the write changes them.
label_changes contains input.modeChange

label_changes contains input.createsChange

configures if count(label_changes) > 0

# A namespace's own mode must not excuse changing those labels.
mode := "enforce" if {
	configures
	input.settings.mode == "enforce"
} else := input.settings.namespaceMode if {
	input.settings.namespaceMode != ""
} else := input.settings.mode

# Each objection is a ground for denial.
objections := set() if {
	excused
} else := ((by_class | about_window) | about_mode) | by_custom_policy if {
	input.actor.kind == "person"
} else := by_custom_policy

# An admin's allow excuses a change to fields, and only if nothing else speaks against the write.
default excused := false

excused if {
	count(input.custom.allow) > 0
	input.actor.kind == "person"
	count(by_class) > 0
	not "mark" in by_class
	not asks_for_time
	count(((about_window | about_mode) | by_custom_policy)) == 0
}

by_class := {"create" | creates_against("deny")} if {
	input.creation
} else := {"mark" | count(input.changes.mark) > 0} if {
	managed
	window_usable
} else := {class |
	some class in forbidden[input.settings.additions]
	count(input.changes[class]) > 0
} if {
	managed
} else := set()

# A Pod or a Job is how people look at a cluster, or run something now. It does not belong in Git.
creates_against(rule) if {
	input.creation.rule == rule
	not input.creation.runsOnce
	not window_usable
}

forbidden := {
	"deny": ["mark", "declared", "added"],
	"warn": ["mark", "declared"],
	"allow": ["mark", "declared"],
}

about_window := {"window-ui"} if {
	asks_for_time
	input.actor.ui
} else := {"window-permission"} if {
	asks_for_time
	not input.window.permitted
} else := {"window-problem"} if {
	input.window.problem != ""
	not creates_freely
} else := set()

# Such a create needs no window, so one that cannot record it does not stop it.
creates_freely if {
	input.creation
	not creates_against("deny")
}

about_mode := {"mode-permission"} if {
	some change in label_changes
	change.permitted == false
} else := {"mode-invalid"} if {
	some change in label_changes
	change.valid == false
} else := set()

by_custom_policy := {"policy"} if {
	count(input.custom.deny) > 0
} else := {"policy-failed"} if {
	# A broken policy must not block an emergency, a controller, or a request such as a sync.
	input.custom.failure != ""
	input.actor.kind == "person"
	input.window.action == ""
	not window_usable
	alters
} else := set()

# Each concern is a ground for a warning.
concerns := (drift | {"policy" | count(input.custom.warn) > 0}) | {"policy-failed" | input.custom.failure != ""}

drift := set() if {
	input.actor.kind != "person"
} else := set() if {
	window_usable
} else := set() if {
	excused
} else := {"create" | creates_against("warn")} if {
	input.creation
} else := {"orphan" | alters} if {
	input.owner.standing == "orphan"
} else := {class |
	some class in cautioned[input.settings.additions]
	count(input.changes[class]) > 0
}

cautioned := {"deny": ["note"], "warn": ["note", "added"], "allow": ["note"]}

# Such a write goes into the window's record, and its fields are held.
default under_window := false

under_window if {
	window_usable
	alters
	count(objections) == 0
}

window_usable if {
	input.window.permitted
	input.window.problem == ""
	input.actor.kind == "person"
	window_serves_writer
	window_in_force
}

# A UI does not say who is acting, so whoever opens a window must vouch for it.
window_serves_writer if not input.actor.ui

window_serves_writer if input.window.allowsUI

window_in_force if input.window.open

window_in_force if asks_for_time

asks_for_time if input.window.action in {"open", "extend"}

managed if input.owner.standing != "orphan"

alters if {
	some class in ["declared", "added", "note", "mark"]
	count(input.changes[class]) > 0
}

uses_emergency_powers if count(objections) > 0

uses_emergency_powers if {
	alters
	not under_window
}
