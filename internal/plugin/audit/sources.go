// Package audit reads what happened from clusters, exports and audit logs. history holds it, and report prints it.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/text/credential"
)

// Sources say what is read. With none, it is the session's cluster.
type Sources struct {
	Contexts []string
	// Logs and Exports are read instead of a cluster, and Merged beside one. The name - stands for standard input.
	Logs, Exports, Merged []string
	// Drift also scans each cluster for what is outside Git now.
	Drift bool
}

// contextTimeout is for each request to one of several clusters, so that one that hangs becomes a gap.
const contextTimeout = 30 * time.Second

// Read makes one history of all the sources.
func Read(ctx context.Context, s *session.Session, from Sources, filter history.Filter, now time.Time) (*history.History, error) {
	if len(from.Logs) > 0 {
		return readLogs(ctx, s, from.Logs, filter, now)
	}
	// The files go first, so that a bad one costs no wait for a cluster.
	var exports []*history.History
	for _, path := range slices.Concat(from.Exports, from.Merged) {
		export, err := readExport(path, s.In)
		if err != nil {
			return nil, err
		}
		exports = append(exports, export)
	}
	switch {
	case len(from.Exports) > 0:
		return history.Merge(exports, filter, now), nil
	case len(from.Contexts) > 0:
		clusters, err := readContexts(ctx, s, from, filter, now)
		return history.Merge(append(clusters, exports...), filter, now), err
	}
	found, _, err := readCluster(ctx, s, from, filter, now)
	if err != nil || len(exports) == 0 {
		return found, err
	}
	merged := history.Merge(append([]*history.History{found}, exports...), filter, now)
	merged.Source.Cluster, merged.Source.Clusters = found.Source.Cluster, nil
	return merged, nil
}

func readExport(path string, input io.Reader) (*history.History, error) {
	if path == "-" {
		return history.FromExport("standard input", input)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return history.FromExport(path, file)
}

// readCluster says as much as it knows of the source, even if it fails.
func readCluster(ctx context.Context, s *session.Session, from Sources, filter history.Filter, now time.Time) (
	_ *history.History, source history.ClusterSource, _ error,
) {
	kubeconfig, _ := s.Flags.ToRawKubeConfigLoader().RawConfig() // Connect reports a bad one.
	if source.Context = *s.Flags.Context; cmp.Or(*s.Flags.APIServer, *s.Flags.ClusterName) == "" {
		source.Context = cmp.Or(source.Context, kubeconfig.CurrentContext)
	}
	err := s.Connect()
	if s.Config != nil {
		source.Server = credential.Redact(s.Config.Host)
	}
	if err != nil {
		return nil, source, err
	}
	found, err := history.FromCluster(ctx, s.WithRestored, source, filter, now)
	if err == nil && from.Drift {
		found.Drift = []history.Drift{scanForDrift(ctx, s, found.Coverage[0].Cluster, filter)}
	}
	return found, source, err
}

// readContexts fails only for a name that is no context, and if no cluster could be read and there is no export.
func readContexts(ctx context.Context, s *session.Session, from Sources, filter history.Filter, now time.Time) ([]*history.History, error) {
	kubeconfig, err := s.Flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, name := range from.Contexts {
		if name = strings.TrimSpace(name); name == "" || slices.Contains(names, name) {
			continue
		}
		if kubeconfig.Contexts[name] == nil {
			return nil, fmt.Errorf("--contexts: your kubeconfig has no context %q. It has: %s", name, strings.Join(slices.Sorted(maps.Keys(kubeconfig.Contexts)), ", "))
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return nil, errors.New("--contexts names no context")
	}

	clusters, failures := make([]*history.History, len(names)), make([]error, len(names))
	var reading sync.WaitGroup
	for i, name := range names {
		reading.Go(func() {
			other := s.InContext(name, contextTimeout)
			other.Progress = func(string) {} // Several clusters cannot share one line.
			found, source, err := readCluster(ctx, other, from, filter, now)
			if clusters[i] = found; err != nil {
				source.Server = cmp.Or(source.Server, name)
				clusters[i], failures[i] = history.Unreachable(source, err, filter, now), fmt.Errorf("%s: %w", name, err)
			}
		})
	}
	reading.Wait()
	if !slices.Contains(failures, nil) && len(from.Merged) == 0 {
		return nil, fmt.Errorf("no cluster could be read\n%w", errors.Join(failures...))
	}
	return clusters, ctx.Err()
}
