package helmvalues

import (
	"fmt"

	"gitonly.dev/gitonly/internal/text/plain"
)

// NotFoundError says that no value was found to give a change, and only that change.
type NotFoundError struct {
	Object ID
	// Field is empty for a whole object.
	Field string
	// Template renders the object. It is empty for one that is to be added.
	Template string
	Tries    int
	// Unstable is set if the field differs between renders of the same values.
	Unstable bool
	// Nearest is a value that gives the change, but with SideEffects.
	Nearest     string
	SideEffects []string

	difference string
}

func (e *NotFoundError) Error() string {
	what := e.Field
	switch {
	case e.Template == "":
		what = "a new object"
	case e.Field == "":
		what = "its removal"
	}
	switch {
	case e.Unstable:
		return fmt.Sprintf("%s: %s gives it another value in each render, so no edit can be proved", what, e.Template)
	case e.Nearest != "":
		return fmt.Sprintf("%s: the value %s gives this, but also changes %s (template %s)", what, e.Nearest, summary(e.SideEffects), e.Template)
	case e.Template == "":
		return "no value of the chart was found that adds an object"
	default:
		return fmt.Sprintf("%s: no value of the chart was found to give this (%d tried); it comes from the template %s", what, e.Tries, e.Template)
	}
}

func summary(parts []string) string { return plain.Some(parts, 3) }
