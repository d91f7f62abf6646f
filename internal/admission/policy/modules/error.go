package modules

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Error is why a module cannot be used.
type Error struct {
	// File is empty if no single module is to blame.
	File  string
	Line  int
	Cause string

	// detail is OPA's own, on several lines.
	detail []string
}

// Error is one line.
func (f Error) Error() string {
	switch {
	case f.File == "":
		return f.Cause
	case f.Line == 0:
		return f.File + ": " + f.Cause
	default:
		return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Cause)
	}
}

// Errors are all that one compilation found.
type Errors []Error

// Error has OPA's details, such as the place in the line.
func (faults Errors) Error() string {
	texts := make([]string, len(faults))
	for i, fault := range faults {
		texts[i] = strings.Join(append([]string{fault.Error()}, fault.detail...), "\n\t")
	}
	return strings.Join(texts, "\n")
}

// faultsIn blames file, unless the error names one.
func faultsIn(file string, err error) Errors {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[Error](err); ok {
		return Errors{fault}
	}
	found, _ := errors.AsType[ast.Errors](err)
	if one, ok := errors.AsType[*ast.Error](err); ok {
		found = ast.Errors{one}
	}
	if len(found) == 0 {
		return Errors{{File: file, Cause: err.Error()}}
	}
	faults := make(Errors, len(found))
	for i, cause := range found {
		place := cmp.Or(cause.Location, &ast.Location{})
		faults[i] = Error{
			File: cmp.Or(place.File, file), Line: place.Row, Cause: cause.Code + ": " + cause.Message,
		}
		if cause.Details != nil {
			faults[i].detail = cause.Details.Lines()
		}
	}
	return faults
}
