package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// RecordOnce stores what every replica may notice, and waits for that. All calls with one identity make one entry.
func (t *Trail) RecordOnce(ctx context.Context, identity string, decision *v1alpha1.Decision) error {
	sum, now := sha256.Sum256([]byte(identity)), metav1.Now()
	entry := newEntry(string(decision.Verdict)+"-"+hex.EncodeToString(sum[:8]), decision, v1alpha1.Occurrences{Count: 1, FirstSeen: now, LastSeen: now})
	entry.Namespace = t.Home
	switch err := t.Client.Create(ctx, entry); {
	case apierrors.IsAlreadyExists(err):
		return nil
	case err != nil:
		return fmt.Errorf("writing AuditEntry %s: %w", entry.Name, err)
	}
	encoded, _ := json.Marshal(decision) // It has nothing that can fail to encode.
	t.Log.LogAttrs(ctx, slog.LevelInfo, "decision", slog.Any("decision", json.RawMessage(encoded)))
	return nil
}
