package audit

import (
	"context"
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
)

// RecordMode records the cluster's mode if it is not the one last recorded. That catches a change made
// while no guard ran, too. Who made it is in the API server's log, as a write to the ConfigMap.
func (t *Trail) RecordMode(ctx context.Context, configMap string, mode config.Mode) error {
	var entries v1alpha1.AuditEntryList
	if err := t.Client.List(ctx, &entries, client.InNamespace(t.Home), client.MatchingLabels{v1alpha1.LabelVerdict: string(v1alpha1.VerdictModeChanged)}); err != nil {
		return fmt.Errorf("reading the last change of mode: %w", err)
	}
	// Entries are numbered, so that two replicas that notice one change create one entry.
	prefix, last, previous := "cluster-mode-", 0, ""
	for i := range entries.Items {
		var number int
		if _, err := fmt.Sscanf(entries.Items[i].Name, prefix+"%d", &number); err == nil && number > last {
			last, previous = number, entries.Items[i].Spec.Mode
		}
	}
	if previous == string(mode) {
		return nil
	}
	decision := &v1alpha1.Decision{
		Verdict: v1alpha1.VerdictModeChanged, Mode: string(mode), Reason: fmt.Sprintf("the cluster's mode is now %s", mode),
		Object: v1alpha1.ObjectRef{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespace: t.Home, Name: configMap},
	}
	if previous != "" {
		decision.Reason += ", and was " + previous
	}
	now := metav1.NewTime(time.Now())
	err := t.Client.Create(ctx, newEntry(prefix+strconv.Itoa(last+1), decision, v1alpha1.Occurrences{Count: 1, FirstSeen: now, LastSeen: now}))
	return client.IgnoreAlreadyExists(err)
}
