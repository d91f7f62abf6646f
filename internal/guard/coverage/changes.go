package coverage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/guard/audit"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/slice"
)

const (
	// attributionDelay lets the entry of the request that set a namespace's mode be stored, so that its user can be named.
	attributionDelay = 2 * time.Second
	// attributionAge is how old that entry may be.
	attributionAge = 15 * time.Second
)

// Changes records each change of the settings and of a namespace's mode. It compares what is in force with
// the Coverage, so it also sees a change that came from Git, or that was made while no guard ran.
//
// A replica acts only when its own view changes. One that has not got the new settings yet would otherwise change them back.
type Changes struct {
	// Cached reads from the replica's cache, and Live does not.
	Cached client.Reader
	Live   client.Client
	Trail  *audit.Trail
	// ConfigMap is the name of the one with the settings.
	ConfigMap string

	// settings and modes are the view that was last compared. They are nil at first.
	settings *config.Config
	modes    map[string]string
	hubs     string
}

// Record is to be called every second, once the cluster's view has been filled.
func (c *Changes) Record(ctx context.Context, cluster ownership.Cluster) error {
	var cached v1alpha1.Coverage
	if err := c.Cached.Get(ctx, records.CoverageKey, &cached, client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err) // The Keeper makes it.
	}
	// A Coverage that has been made anew has no settings to compare the next ones with.
	modes := modesIn(cluster)
	if !c.hasNewSettings(cluster) && maps.Equal(modes, c.modes) && cached.Status.Settings != nil {
		return nil
	}
	if c.modes != nil && !maps.Equal(modes, c.modes) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(attributionDelay):
		}
	}
	err := c.compare(ctx, cluster, modes)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The next call tries again.
	}
	if err == nil {
		c.settings, c.modes, c.hubs = cluster.Config, modes, hubsIn(cluster)
	}
	return err
}

func (c *Changes) hasNewSettings(cluster ownership.Cluster) bool {
	return cluster.Config != c.settings || hubsIn(cluster) != c.hubs
}

// hubsIn counts as a setting, since the identity of a linked hub passes as an engine.
func hubsIn(cluster ownership.Cluster) string {
	var hubs []string
	for _, hub := range cluster.Hubs() {
		hubs = append(hubs, hub.Name+" as "+hub.Identity)
	}
	return strings.Join(slice.SortedSet(hubs), ", ")
}

func modesIn(cluster ownership.Cluster) map[string]string {
	modes := map[string]string{}
	for _, namespace := range cluster.NamespacesWithModes() {
		modes[namespace.Name] = string(namespace.Mode)
	}
	return modes
}

func (c *Changes) compare(ctx context.Context, cluster ownership.Cluster, modes map[string]string) error {
	record := &v1alpha1.Coverage{}
	if err := c.Live.Get(ctx, records.CoverageKey, record); err != nil {
		return fmt.Errorf("reading the Coverage: %w", err)
	}
	status, settings := &record.Status, flatten(cluster.Config)
	if status.Settings == nil { // The first settings are no change. A hub is one, since no admin has set it.
		status.Settings, status.NamespaceModes, status.ClusterName = maps.Clone(settings), modes, cluster.Config.ClusterName
		if c.hubs = ""; hubsIn(cluster) == "" {
			return Update(ctx, c.Live, record)
		}
	}
	if hubs := hubsIn(cluster); hubs != "" {
		settings["hubs"] = hubs
	}

	var decisions []*v1alpha1.Decision
	if c.hasNewSettings(cluster) && !maps.Equal(status.Settings, settings) {
		decision := &v1alpha1.Decision{
			Mode:   string(cluster.Config.Mode),
			Object: v1alpha1.ObjectRef{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespace: c.Trail.Home, Name: c.ConfigMap},
		}
		decision.Reason, decision.Fields = describeChange(status.Settings, settings)
		decisions = append(decisions, decision)
		status.Settings, status.ClusterName = settings, cluster.Config.ClusterName
	}
	for _, name := range changedKeys(status.NamespaceModes, modes) {
		if c.modes != nil && c.modes[name] == modes[name] {
			continue
		}
		decisions = append(decisions, c.modeChange(ctx, name, status.NamespaceModes[name], modes[name]))
		status.NamespaceModes = withMode(status.NamespaceModes, name, modes[name])
	}
	if len(decisions) == 0 {
		return nil
	}
	// The entries go first, so that none is lost. Their names make a second attempt harmless.
	for _, decision := range decisions {
		decision.Verdict = v1alpha1.VerdictSettingsChanged
		status.SettingsChanges++
		if err := c.Trail.RecordOnce(ctx, fmt.Sprint(record.UID, status.SettingsChanges, decision.Object, decision.Fields), decision); err != nil {
			return err
		}
	}
	return Update(ctx, c.Live, record)
}

func withMode(modes map[string]string, namespace, mode string) map[string]string {
	if modes == nil {
		modes = map[string]string{}
	}
	if modes[namespace] = mode; mode == "" {
		delete(modes, namespace)
	}
	return modes
}

// modeChange names a user only if the guard has just admitted a request that set this mode.
func (c *Changes) modeChange(ctx context.Context, namespace, from, to string) *v1alpha1.Decision {
	decision := &v1alpha1.Decision{
		Mode: to, Object: v1alpha1.ObjectRef{Version: "v1", Kind: "Namespace", Resource: "namespaces", Name: namespace},
		Reason: fmt.Sprintf("the mode of namespace %s is now %s, and was %s", namespace, cmp.Or(to, "not set"), cmp.Or(from, "not set")),
		Fields: []v1alpha1.Field{{Path: "metadata.labels[" + v1alpha1.LabelMode + "]", Class: v1alpha1.ClassDeclared, From: from, To: to}},
	}
	var entries v1alpha1.AuditEntryList
	// Without the list, the change is still recorded.
	_ = c.Live.List(ctx, &entries, client.InNamespace(c.Trail.Home), client.MatchingLabels{v1alpha1.LabelVerdict: string(v1alpha1.VerdictModeChanged)})
	users := map[string]bool{}
	for i := range entries.Items {
		entry := &entries.Items[i]
		setsMode := strings.Contains(entry.Spec.Reason, v1alpha1.LabelMode) // The label for creates has the same verdict.
		if setsMode && entry.Spec.Object.IsNamespace() && entry.Spec.Object.Name == namespace && time.Since(entry.Status.LastSeen.Time) < attributionAge {
			users[entry.Spec.User], decision.User = true, entry.Spec.User
		}
	}
	if len(users) > 1 {
		decision.User = ""
	}
	return decision
}
