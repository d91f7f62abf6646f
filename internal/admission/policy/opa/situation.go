package opa

import "gitonly.dev/gitonly/internal/admission/policy"

var classes = [...]string{"mark", "ignored", "routine", "declared", "note", "added"}

// situation is all that the built-in policy is told: the facts without names, paths or values. There
// are few of them, so each one's decision is worked out once and remembered.
type situation struct {
	actor         string
	ui, emergency bool
	startedBy     string
	dryRun        bool
	// standing is empty if there is no owner.
	standing            string
	changed             [len(classes)]bool
	addsOutsideMetadata bool

	windowOpen, windowPermitted, windowProblem bool
	windowAllowsUI                             bool
	windowAction                               string

	modeChange, createsChange labelChange
	// creation has no rule unless the write is a create.
	creation policy.Creation
	settings policy.Settings

	customDeny, customWarn, customAllow, customFailure bool
}

type labelChange struct{ present, valid, permitted bool }

func labelChangeOf(change *policy.LabelChange) labelChange {
	if change == nil {
		return labelChange{}
	}
	return labelChange{true, change.Valid, change.Permitted}
}

func situationOf(known *policy.Input, custom policy.Custom) situation {
	s := situation{
		actor: known.Actor.Kind, ui: known.Actor.UI, emergency: known.Actor.Emergency, dryRun: known.DryRun, settings: known.Settings,
		windowAllowsUI: known.Window.AllowsUI,
		windowOpen:     known.Window.Open, windowPermitted: known.Window.Permitted, windowProblem: known.Window.Problem != "", windowAction: known.Window.Action,
		customDeny: len(custom.Deny) > 0, customWarn: len(custom.Warn) > 0, customFailure: custom.Failure != "",
		customAllow: len(custom.Allow) > 0, startedBy: known.Actor.StartedBy, addsOutsideMetadata: known.AddsOutsideMetadata,
	}
	if known.Owner != nil {
		s.standing = known.Owner.Standing
	}
	if known.Creation != nil {
		s.creation = *known.Creation
	}
	s.modeChange, s.createsChange = labelChangeOf(known.ModeChange), labelChangeOf(known.CreatesChange)
	for i, class := range classes {
		s.changed[i] = len(*known.Changes.Of(class)) > 0
	}
	return s
}

// input has the shape of the full facts, with a placeholder in each list or text that is not empty.
func (s situation) input() map[string]any {
	type object = map[string]any
	list := map[bool][]any{false: {}, true: {"some"}}
	text := map[bool]string{true: "some"}

	changes := object{}
	for i, class := range classes {
		changes[class] = list[s.changed[i]]
	}
	input := object{
		"actor":    object{"kind": s.actor, "ui": s.ui, "emergency": s.emergency, "startedBy": s.startedBy},
		"changes":  changes,
		"dryRun":   s.dryRun,
		"window":   object{"allowsUI": s.windowAllowsUI, "open": s.windowOpen, "permitted": s.windowPermitted, "problem": text[s.windowProblem], "action": s.windowAction},
		"settings": object{"mode": s.settings.Mode, "namespaceMode": s.settings.NamespaceMode, "additions": s.settings.Additions},
		"custom":   object{"deny": list[s.customDeny], "warn": list[s.customWarn], "allow": list[s.customAllow], "failure": text[s.customFailure]},
	}
	input["addsOutsideMetadata"] = s.addsOutsideMetadata
	if s.standing != "" {
		input["owner"] = object{"standing": s.standing}
	}
	if s.creation.Rule != "" {
		input["creation"] = object{"rule": s.creation.Rule, "runsOnce": s.creation.RunsOnce}
	}
	for name, change := range map[string]labelChange{"modeChange": s.modeChange, "createsChange": s.createsChange} {
		if change.present {
			input[name] = object{"valid": change.valid, "permitted": change.permitted}
		}
	}
	return input
}
