package message

import (
	"fmt"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/policy"
)

// setting is a change to a label by which a Namespace configures the guard.
type setting struct {
	*policy.LabelChange

	label, values string
}

func (c Case) settings() []setting {
	return slices.DeleteFunc([]setting{
		{c.Facts.ModeChange, v1alpha1.LabelMode, "enforce, warn or audit"}, {c.Facts.CreatesChange, v1alpha1.LabelCreates, "warn or deny"},
	}, func(s setting) bool { return s.LabelChange == nil })
}

func (c Case) refusedSettings() (lines []string) {
	for _, setting := range c.settings() {
		if !setting.Permitted {
			lines = append(lines, fmt.Sprintf("The label %s cannot be changed: %s.", setting.label, c.lacks(v1alpha1.VerbConfigure)))
		} else if !setting.Valid {
			lines = append(lines, fmt.Sprintf("The label %s must be %s, not %q.", setting.label, setting.values, setting.To))
		}
	}
	return lines
}
