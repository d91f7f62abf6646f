package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"gitonly.dev/gitonly/internal/text/timetext"
)

// Mode says what becomes of a denial.
type Mode string

// The modes.
const (
	ModeEnforce Mode = "enforce"
	ModeWarn    Mode = "warn"
	ModeAudit   Mode = "audit"
)

// ParseMode reads a mode, in any case.
func ParseMode(text string) (Mode, error) { return oneOf(text, ModeEnforce, ModeWarn, ModeAudit) }

// UnmarshalYAML implements yaml.Unmarshaler.
func (m *Mode) UnmarshalYAML(node *yaml.Node) (err error) {
	*m, err = ParseMode(node.Value)
	return badChoice(node, "mode", err)
}

// Additions says what happens when a person adds something that Git does not set.
type Additions string

// The choices for additions.
const (
	AdditionsDeny  Additions = "deny"
	AdditionsWarn  Additions = "warn"
	AdditionsAllow Additions = "allow"
)

// UnmarshalYAML implements yaml.Unmarshaler.
func (a *Additions) UnmarshalYAML(node *yaml.Node) (err error) {
	*a, err = oneOf(node.Value, AdditionsDeny, AdditionsWarn, AdditionsAllow)
	return badChoice(node, "additions", err)
}

// Duration is a positive length of time, written like 30m, 4h or 100d.
type Duration struct{ time.Duration }

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(node *yaml.Node) (err error) {
	d.Duration, err = readDuration(node, timetext.ParseDuration)
	return err
}

// MarshalYAML implements yaml.Marshaler.
func (d Duration) MarshalYAML() (any, error) {
	if d.Duration%timetext.Day == 0 {
		return fmt.Sprintf("%dd", d.Duration/timetext.Day), nil
	}
	return timetext.FormatDuration(d.Duration), nil
}

// Age is how long records are kept. It refuses 6m, which may be meant as months and would delete them after minutes.
type Age Duration

// UnmarshalYAML implements yaml.Unmarshaler.
func (a *Age) UnmarshalYAML(node *yaml.Node) (err error) {
	a.Duration, err = readDuration(node, timetext.ParseLongDuration)
	return err
}

// MarshalYAML implements yaml.Marshaler.
func (a Age) MarshalYAML() (any, error) {
	if a.Duration < time.Hour {
		return fmt.Sprintf("%ds", a.Duration/time.Second), nil
	}
	return Duration(a).MarshalYAML()
}

func readDuration(node *yaml.Node, parse func(string) (time.Duration, error)) (time.Duration, error) {
	length, err := parse(node.Value)
	if err == nil && length < time.Second {
		err = fmt.Errorf("%q is shorter than a second", node.Value)
	}
	if err != nil {
		return 0, SettingError{Line: node.Line, Setting: "duration", Cause: err}
	}
	return length, nil
}

func oneOf[T ~string](text string, choices ...T) (T, error) {
	if choice := T(strings.ToLower(strings.TrimSpace(text))); slices.Contains(choices, choice) {
		return choice, nil
	}
	return "", fmt.Errorf("%q is not one of %v", text, choices)
}

func badChoice(node *yaml.Node, setting string, err error) error {
	if err == nil {
		return nil
	}
	return SettingError{Line: node.Line, Setting: setting, Cause: err}
}
