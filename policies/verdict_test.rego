package gitonly_test

import data.gitonly

field := [{"path": "spec.x", "from": "1", "to": "2"}]

base := {
	"actor": {"kind": "person", "ui": false, "emergency": false},
	"owner": {"standing": "managed"},
	"changes": {"mark": [], "ignored": [], "routine": [], "declared": [], "note": [], "added": []},
	"window": {"open": false, "action": "", "problem": "", "permitted": false},
	"settings": {"mode": "enforce", "namespaceMode": "", "additions": "deny"},
}

usable := {"window": {"open": true, "permitted": true}}

controller := {"actor": {"kind": "controller"}}

decide(class, rest) := decision if {
	facts := object.union_n([base, {"changes": {class: field}}, rest])
	decision := gitonly.decision with input as facts
}

row(rest) := [decide(class, rest).verdict | some class in ["mark", "declared", "added", "note", "ignored", "routine"]]

test_a_person if row({}) == ["denied", "denied", "denied", "warned", "passed", "passed"]

test_a_person_with_a_usable_window if row(usable) == ["denied", "break-glass", "break-glass", "break-glass", "passed", "passed"]

test_a_window_serves_only_those_with_the_permission if row({"window": {"open": true}}) == row({})

test_a_window_does_not_serve_a_ui if row(object.union(usable, {"actor": {"ui": true}})) == row({})

test_a_denial_is_refused_unless_it_is_a_dry_run if {
	decide("declared", {}).refused
	not decide("note", {}).refused
	decide("declared", {"dryRun": true}).verdict == "denied"
	not decide("declared", {"dryRun": true}).refused
}

test_a_window_serves_a_ui_that_it_allows if {
	row(object.union(usable, {"actor": {"ui": true}, "window": {"allowsUI": true}})) == row(usable)
}

test_a_controller if row(controller) == ["allowed", "allowed", "passed", "passed", "passed", "passed"]

test_an_orphan if row({"owner": {"standing": "orphan"}}) == ["warned", "warned", "warned", "warned", "passed", "passed"]

test_the_emergency_group if {
	row({"actor": {"emergency": true}}) == ["emergency", "emergency", "emergency", "emergency", "passed", "passed"]
}

test_engines_and_kubernetes_always_pass if {
	every kind in ["engine", "system"] {
		decide("mark", {"actor": {"kind": kind}, "custom": {"deny": ["no"]}}).verdict == "passed"
	}
}

test_the_value_additions if {
	decide("added", {"settings": {"additions": "warn"}}).verdict == "warned"
	decide("added", {"settings": {"additions": "allow"}}).verdict == "passed"
	decide("declared", {"settings": {"additions": "allow"}}).verdict == "denied"
}

test_a_namespace_overrides_the_mode_both_ways if {
	decide("declared", {"settings": {"mode": "audit"}}).verdict == "would-deny"
	decide("declared", {"settings": {"namespaceMode": "warn"}}).verdict == "would-deny"
	decide("declared", {"settings": {"mode": "warn", "namespaceMode": "enforce"}}).verdict == "denied"
}

test_a_lax_namespace_cannot_be_made_laxer_without_the_verb if {
	change := {"settings": {"namespaceMode": "warn"}, "modeChange": {"valid": true, "permitted": false}}
	decide("routine", change).verdict == "denied"
	decide("routine", object.union(change, {"modeChange": {"permitted": true}})).verdict == "mode-changed"
}

test_opening_and_fixing_may_be_one_write if {
	opening := {"window": {"action": "open", "permitted": true}}
	decide("routine", opening).verdict == "window-opened"
	decide("declared", opening).underWindow
}

test_a_refused_opening_covers_nothing if {
	decide("declared", {"window": {"action": "open"}}).objections == {"declared", "window-permission"}
	decide("routine", {"window": {"action": "open", "permitted": true, "problem": "too long"}}).objections == {"window-problem"}
}

test_nothing_is_held_that_would_have_been_denied if {
	not decide("mark", object.union(usable, {"settings": {"mode": "warn"}})).underWindow
}

test_a_custom_policy_denies_and_warns if {
	decide("declared", object.union(usable, {"custom": {"deny": ["no"]}})).verdict == "denied"
	decide("routine", {"custom": {"warn": ["careful"]}}).verdict == "warned"
}

test_a_broken_custom_policy_blocks_no_emergency if {
	broken := {"custom": {"failure": "timeout"}}
	decide("note", broken).verdict == "denied"
	decide("routine", broken).verdict == "warned"
	decide("declared", object.union(broken, controller)).verdict == "warned"
	decide("declared", object.union(broken, usable)).verdict == "break-glass"
	decide("routine", object.union(broken, {"window": {"action": "open", "permitted": true}})).verdict == "window-opened"
}

allowing := {"custom": {"allow": ["the scaler may scale"]}}

test_an_admins_allow_excuses_all_but_marks if row(allowing) == ["denied", "allowed", "allowed", "warned", "passed", "passed"]

test_an_excused_write_is_not_held if not decide("declared", object.union(allowing, {"window": {"open": true}})).underWindow

test_a_usable_window_needs_no_excuse_and_still_holds if row(object.union(allowing, usable)) == row(usable)

test_an_admins_allow_excuses_nothing_else if {
	every rest in [
		{"custom": {"deny": ["no"]}},
		{"changes": {"mark": field}},
		{"window": {"action": "open"}},
		{"window": {"action": "open", "permitted": true, "problem": "no reason"}},
		{"modeChange": {"valid": true, "permitted": false}},
	] {
		decide("declared", object.union(allowing, rest)).verdict == "denied"
	}
}

test_a_controllers_addition_outside_metadata_is_recorded if {
	decide("added", object.union(controller, {"addsOutsideMetadata": true})).verdict == "allowed"
}

test_all_that_a_job_from_git_alters_is_recorded if {
	row({"actor": {"kind": "controller", "startedBy": "git"}}) == ["allowed", "allowed", "allowed", "allowed", "passed", "passed"]
}

create(rule, runs_once, rest) := decision if {
	facts := object.union_n([object.remove(base, ["owner"]), {"changes": {"added": field}, "creation": {"rule": rule, "runsOnce": runs_once}}, rest])
	decision := gitonly.decision with input as facts
}

creates(rest) := [create("deny", false, rest).verdict, create("warn", false, rest).verdict, create("deny", true, rest).verdict]

test_a_persons_create if creates({}) == ["denied", "warned", "allowed"]

test_a_create_under_a_window if creates(usable) == ["break-glass", "break-glass", "break-glass"]

test_a_create_under_someone_elses_window if creates({"window": {"open": true}}) == creates({})

test_a_controllers_create if creates(controller) == ["passed", "passed", "passed"]

test_a_create_follows_the_mode_and_not_the_value_additions if {
	creates({"settings": {"mode": "warn"}}) == ["would-deny", "warned", "allowed"]
	creates({"settings": {"additions": "allow"}}) == creates({})
}

test_an_admins_allow_excuses_a_create if create("deny", false, allowing).excused

test_the_label_for_creates_needs_the_verb_too if {
	change := {"settings": {"namespaceMode": "warn"}, "createsChange": {"valid": true, "permitted": false}}
	decide("routine", change).verdict == "denied"
	decide("routine", object.union(change, {"createsChange": {"permitted": true}})).verdict == "mode-changed"
	decide("routine", object.union(change, {"createsChange": {"permitted": true}, "modeChange": {"valid": false, "permitted": true}})).verdict == "denied"
}

test_a_window_that_cannot_record_a_create_is_as_none if {
	creates(object.union(usable, {"window": {"problem": "its record is full"}})) == creates({})
}
