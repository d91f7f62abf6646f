package annotation_test

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/breakglass/annotation"
)

func TestAReasonMustSaySomething(t *testing.T) {
	for reason, fault := range map[string]string{
		"INC-7": "", "4711": "", "決済が止まった": "", "why is checkout down": "",
		"WHY": "replace WHY", " 'why' ": "replace WHY", "<WHY>\u200b": "replace WHY",
		"": "is required", "\u200b": "is required", "\u3164": "is required", "\u2800\u00a0": "is required", "...": "is required",
		strings.Repeat("a", 1001): "longer than",
	} {
		if err := annotation.CheckReason(reason); (err == nil) != (fault == "") || !strings.Contains(fmt.Sprint(err), fault) {
			t.Errorf("%q: got %v, want %q", reason, err, fault)
		}
	}
}
