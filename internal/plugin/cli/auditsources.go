package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/text/credential"
)

// contextTimeout is for each request to one of several clusters, so that one that hangs becomes a gap.
const contextTimeout = 30 * time.Second

// checkSources also takes in the arguments: the shell turns "--merge q*.json" into one value and more arguments.
func (o *auditOptions) checkSources(args []string) error {
	switch {
	case len(o.logs) > 0 && len(o.contexts)+len(o.exports)+len(o.merged) > 0:
		return errors.New("--from-audit-log cannot be combined with --contexts, --merge or --from-export: a log's rows name no record, so they would count twice")
	case len(o.exports) > 0 && len(o.contexts)+len(o.merged) > 0:
		return errors.New("--from-export reads no cluster, so it cannot be combined with --contexts or --merge. To read both, give each file to --merge")
	case len(o.contexts) > 0 && cmp.Or(*o.flags.Context, *o.flags.ClusterName, *o.flags.APIServer, *o.flags.BearerToken) != "":
		return errors.New("--contexts takes each cluster and its credentials from the kubeconfig, so it cannot be combined with --context, --cluster, --server or --token")
	}
	for _, files := range []*[]string{&o.logs, &o.exports, &o.merged} {
		if len(*files) > 0 {
			*files = append(*files, args...)
			return nil
		}
	}
	if len(args) > 0 {
		return fmt.Errorf("audit takes no arguments, but got %q: narrow it with -n, --app or --user, or read a file with --merge, --from-export or --from-audit-log", args[0])
	}
	return nil
}

func (o *auditOptions) read(ctx context.Context, filter history.Filter, now time.Time) (*history.History, error) {
	if len(o.logs) > 0 {
		return o.readLogs(ctx, filter, now)
	}
	// The files go first, so that a bad one costs no wait for a cluster.
	var exports []*history.History
	for _, path := range slices.Concat(o.exports, o.merged) {
		export, err := o.readExport(path)
		if err != nil {
			return nil, err
		}
		exports = append(exports, export)
	}
	switch {
	case len(o.exports) > 0:
		return history.Merge(exports, filter, now), nil
	case len(o.contexts) > 0:
		clusters, err := o.readContexts(ctx, filter, now)
		return history.Merge(append(clusters, exports...), filter, now), err
	}
	found, _, err := o.readCluster(ctx, filter, now)
	if err != nil || len(exports) == 0 {
		return found, err
	}
	merged := history.Merge(append([]*history.History{found}, exports...), filter, now)
	merged.Source.Cluster, merged.Source.Clusters = found.Source.Cluster, nil
	return merged, nil
}

func (o *auditOptions) readExport(path string) (*history.History, error) {
	if path == "-" {
		return history.FromExport("standard input", o.In)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return history.FromExport(path, file)
}

// readCluster says as much as it knows of the source, even if it fails.
func (p *plugin) readCluster(ctx context.Context, filter history.Filter, now time.Time) (_ *history.History, source history.ClusterSource, _ error) {
	kubeconfig, _ := p.flags.ToRawKubeConfigLoader().RawConfig() // restConfig reports a bad one.
	if source.Context = *p.flags.Context; cmp.Or(*p.flags.APIServer, *p.flags.ClusterName) == "" {
		source.Context = cmp.Or(source.Context, kubeconfig.CurrentContext)
	}
	config, err := p.restConfig()
	if err != nil {
		return nil, source, err
	}
	source.Server = credential.Redact(config.Host)
	cluster, err := p.clientForAllRecords()
	if err != nil {
		return nil, source, err
	}
	found, err := history.FromCluster(ctx, cluster, source, filter, now)
	return found, source, err
}

// readContexts fails only for a name that is no context, and if no cluster could be read and there is no export.
func (o *auditOptions) readContexts(ctx context.Context, filter history.Filter, now time.Time) ([]*history.History, error) {
	kubeconfig, err := o.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, name := range o.contexts {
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
			found, source, err := o.inContext(name).readCluster(ctx, filter, now)
			if clusters[i] = found; err != nil {
				source.Server = cmp.Or(source.Server, name)
				clusters[i], failures[i] = history.Unreachable(source, err, filter, now), fmt.Errorf("%s: %w", name, err)
			}
		})
	}
	reading.Wait()
	if !slices.Contains(failures, nil) && len(o.merged) == 0 {
		return nil, fmt.Errorf("no cluster could be read\n%w", errors.Join(failures...))
	}
	return clusters, ctx.Err()
}

// inContext is the plugin as it would be with --context.
func (p *plugin) inContext(name string) *plugin {
	flags := genericclioptions.NewConfigFlags(true).WithWrapConfigFn(p.flags.WrapConfigFn)
	flags.Context, flags.KubeConfig, flags.Timeout = &name, p.flags.KubeConfig, p.flags.Timeout
	flags.Impersonate, flags.ImpersonateUID, flags.ImpersonateGroup = p.flags.Impersonate, p.flags.ImpersonateUID, p.flags.ImpersonateGroup
	if *flags.Timeout == "0" {
		flags.Timeout = new(contextTimeout.String())
	}
	return &plugin{Environment: p.Environment, flags: flags}
}
