package doctor

import (
	"os"
	"strings"
	"testing"
)

func TestAnAdminFindsEveryCheckInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/doctor.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range checks {
		if row := "| `" + c.id + "` | " + string(c.severity) + " |"; !strings.Contains(string(manual), row) {
			t.Errorf("docs/reference/doctor.md has no row %s", row)
		}
	}
}

func TestAnAdminSeesASharedFixOnceAndNoEscapeCodes(t *testing.T) {
	report := &Report{Checks: []Outcome{{ID: "would-deny", Severity: Warning, Status: Found}}}
	for range mostShown + 3 {
		report.Findings = append(report.Findings, Finding{ID: "would-deny", Message: "someone\x1b[2J\n", Fix: Fix{Advice: "Mend it."}})
	}
	var out strings.Builder
	if err := report.WriteText(&out); err != nil {
		t.Fatal(err)
	}
	text := out.String()
	if strings.Count(text, "Mend it.") != 1 || strings.Count(text, `someone\x1b[2J\n`) != mostShown || !strings.Contains(text, "And 3 more") {
		t.Errorf("got:\n%q", text)
	}
}

func TestAPastedFixReachesTheClusterThatWasExamined(t *testing.T) {
	report := &Report{Findings: []Finding{{Fix: Fix{Command: "kubectl edit cm/a"}}, {Fix: Fix{Command: "helm upgrade gitonly"}}, {}}}
	report.AimFixes([]string{"--context", "prod eu"})
	for i, want := range []string{"kubectl edit cm/a --context 'prod eu'", "helm upgrade gitonly --kube-context 'prod eu'", ""} {
		if got := report.Findings[i].Fix.Command; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
