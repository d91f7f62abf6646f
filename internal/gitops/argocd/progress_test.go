package argocd

import (
	"testing"

	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

func TestWhichCommitAnApplicationIsAt(t *testing.T) {
	for _, test := range []struct {
		app, commit string
		applied     bool
	}{
		{"status: {sync: {status: Synced, revision: a}}", "a", true},
		{"status: {sync: {status: Synced, revisions: [a, b]}, operationState: {phase: Failed}}", "a,b", true},
		{"status: {sync: {status: OutOfSync, revision: a}, operationState: {phase: Succeeded}}", "a", true},
		{"status: {sync: {status: OutOfSync, revision: a}, operationState: {phase: Failed}}", "a", false},
		{"status: {sync: {status: Unknown, revision: a}}", "a", false},
		{"{operation: {sync: {revision: b}}, status: {sync: {status: Synced, revision: a}}}", "b", false},
		{"{operation: {sync: {}}, status: {operationState: {phase: Succeeded, syncResult: {revision: a}}}}", "", false},
		{"{operation: {sync: {revision: main}}, status: {operationState: {phase: Running, syncResult: {revision: b}}}}", "b", false},
		{"operation: {sync: {revision: a, autoHealAttemptsCount: 2}}", "a", true},
	} {
		if commit, applied := progressOf(fieldstest.YAML(t, test.app)); commit != test.commit || applied != test.applied {
			t.Errorf("%s gives %q and %v", test.app, commit, applied)
		}
	}
}
