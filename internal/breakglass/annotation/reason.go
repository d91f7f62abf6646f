package annotation

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"gitonly.dev/gitonly/api/v1alpha1"
)

const (
	// Placeholder stands for the reason in the commands that gitonly prints.
	Placeholder   = "WHY"
	longestReason = 1000
)

// CheckReason refuses a reason that would tell an auditor nothing: one with nothing to read, or the placeholder.
func CheckReason(reason string) error {
	switch readable := strings.Map(keepReadable, reason); {
	case len(reason) > longestReason:
		return fmt.Errorf("the reason is longer than %d bytes", longestReason)
	case readable == "":
		return errors.New("a reason is required: say what is wrong, in " + v1alpha1.AnnotationBreakGlassReason)
	case strings.EqualFold(readable, Placeholder):
		return errors.New("a real reason is required: replace " + Placeholder + " with what is wrong")
	default:
		return nil
	}
}

// keepReadable drops all but letters and digits. Unicode counts some blank fillers as letters.
func keepReadable(r rune) rune {
	if !unicode.In(r, unicode.Letter, unicode.Number) || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r) {
		return -1
	}
	return r
}
