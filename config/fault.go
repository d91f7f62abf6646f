package config

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// SettingError is a part of a config file that cannot be used.
type SettingError struct {
	// Line is 0 where Cause gives it.
	Line int
	// Setting is a path such as ignore.0.kind. It is empty if nothing in the file can be used.
	Setting string
	Cause   error
	// Consequence says, in a sentence, what Salvage did about it.
	Consequence string
	// UnknownKey is set for a key that this release does not have.
	UnknownKey bool

	// entry is the innermost list entry that holds the setting, if there is one.
	entry string
}

func (f SettingError) Error() string {
	text := f.Cause.Error()
	if f.Setting != "" && !f.UnknownKey {
		text = f.Setting + ": " + text
	}
	if f.Line > 0 {
		text = fmt.Sprintf("line %d: %s", f.Line, text)
	}
	return text
}

// doWithout replaces the two defaults that could do harm in place of what an admin meant: the limits on records,
// which delete, and the longest window. It says what takes the place of the bad setting.
func (c *Config) doWithout(fault SettingError) (consequence string) {
	keepAllRecords := func() {
		c.Audit.MaxAge, c.Audit.MaxEntries, c.Audit.MaxWindows = Age{100 * 365 * 24 * time.Hour}, math.MaxInt32, math.MaxInt32
	}
	switch section, _, _ := strings.Cut(fault.Setting, "."); {
	case fault.Setting == "":
		keepAllRecords()
		c.BreakGlass.MaxDuration = Duration{time.Hour}
		return "The defaults apply, but a window lasts an hour at most, and no record is discarded."
	case section == "audit":
		keepAllRecords()
		return "No record is discarded."
	case fault.entry != "":
		return "The entry " + fault.entry + " is left out."
	case fault.UnknownKey:
		return "It is left out."
	case section == "breakGlass":
		c.BreakGlass.MaxDuration = Duration{time.Hour}
		return "A window lasts an hour at most."
	default:
		return "Its default applies."
	}
}
