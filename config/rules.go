package config

import (
	"errors"

	"gitonly.dev/gitonly/internal/object/ignore"
)

// rule is what a setting must meet besides having the right type.
type rule struct {
	check func(value any) error
	// key is the field that a fault is about, where the setting is a struct.
	key string
}

// rules are found by a setting's path, with * for the index of a list entry.
var rules = map[string]rule{
	"apiVersion":                   {check: is(Default().APIVersion)},
	"kind":                         {check: is(Default().Kind)},
	"audit.maxEntries":             {check: typed(atLeastOne)},
	"audit.maxWindows":             {check: typed(atLeastOne)},
	"identities.engines.*":         {check: typed(checkIdentity)},
	"identities.controllers.*":     {check: typed(checkIdentity)},
	"identities.people.*":          {check: typed(checkIdentity)},
	"ignore.*":                     {check: typed(hasKind), key: "kind"},
	"ignore.*.jsonPointers.*":      {check: typed(ignore.CheckPointer)},
	"ignore.*.jqPathExpressions.*": {check: typed(ignore.CheckJQ)},
}

func typed[T any](check func(T) error) func(any) error {
	return func(value any) error {
		setting, _ := value.(T)
		return check(setting)
	}
}

func is(want string) func(any) error {
	return func(value any) error { return require(value == want, want) }
}

func atLeastOne(count int) error { return require(count > 0, "at least 1") }

func hasKind(rule IgnoreRule) error { return require(rule.Kind != "", `set, to a kind or to "*"`) }

func require(met bool, what string) error {
	if met {
		return nil
	}
	return errors.New("must be " + what)
}
