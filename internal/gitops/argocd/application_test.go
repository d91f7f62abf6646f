package argocd

import (
	"testing"

	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

func TestWhenAnApplicationsSyncIsFailing(t *testing.T) {
	for status, want := range map[string]string{
		"{conditions: [{type: OrphanedResourceWarning}, {type: ComparisonError, message: secret}]}": "ComparisonError",
		"{sync: {status: OutOfSync}, operationState: {phase: Failed}}":                              "SyncFailed",
		"{sync: {status: OutOfSync}, operationState: {phase: Running, retryCount: 2}}":              "SyncFailed",
		"{sync: {status: OutOfSync}, operationState: {phase: Running}}":                             "",
		"{sync: {status: Synced}, operationState: {phase: Failed}}":                                 "",
	} {
		if got := failureOf(fieldstest.YAML(t, status).Value); got != want {
			t.Errorf("%s: got %q, want %q", status, got, want)
		}
	}
}
