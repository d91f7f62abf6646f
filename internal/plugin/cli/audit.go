package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/audit"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/plugin/audit/report"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/text/plain"
)

type auditOptions struct {
	*session.Session
	allNamespaces, unreviewed      bool
	since, until, output           string
	users, apps, verdicts, groupBy []string
	from                           audit.Sources
}

func newAuditCommand(s *session.Session) *cobra.Command {
	o := &auditOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Review denials, warnings and break-glass windows",
		Long: `Review denials, warnings and break-glass windows: who, when, what and why.

The records stay in the cluster, so this works with the guard down or uninstalled.
Times are in UTC, unless you give an offset.`,
		Example: `  # What happened in the last day?
  kubectl gitonly audit -A --since 24h

  # Who would be denied if the mode were enforce?
  kubectl gitonly audit -A --verdict would-deny --group-by user,app

  # A quarter's report for an auditor
  kubectl gitonly audit -A --since 2026-01-01 --until 2026-03-31 -o html > q1.html

  # The same, with what is outside Git today
  kubectl gitonly audit -A --since 2026-01-01 --until 2026-03-31 --drift -o html > q1.html

  # Which windows has nobody signed off?
  kubectl gitonly audit -A --unreviewed

  # A year of two clusters, from their records and from earlier exports
  kubectl gitonly audit -A --contexts eu,us --merge exports/*.json --since 2026-01-01 -o html > 2026.html

  # What slipped through while the guard was down?
  kubectl gitonly audit --from-audit-log audit.log.gz --verdict failed-open`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.checkSources(args); err != nil {
				return err
			}
			return o.run(cmd.Context(), s.Now())
		},
	}

	verdicts, dimensions := history.Names(history.Verdicts), history.Names(history.Dimensions)
	flags := cmd.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Cover every namespace, and cluster-scoped objects")
	flags.StringVar(&o.since, "since", "", "Start of the period: an age (24h, 7d), a date (2026-03-31) or a time (2026-03-31T09:00:00Z)")
	flags.StringVar(&o.until, "until", "", "End of the period, written like --since. A date includes its whole day")
	flags.StringArrayVar(&o.users, "user", nil, "Only this user's writes, or \"unattributed\" ones from a UI. Can be repeated")
	flags.StringSliceVar(&o.apps, "app", nil, "Only objects of these Applications, Kustomizations or HelmReleases, as NAME or NAMESPACE/NAME")
	flags.StringSliceVar(&o.verdicts, "verdict", nil, "Only these verdicts: "+strings.Join(verdicts, ", "))
	flags.StringSliceVar(&o.groupBy, "group-by", nil, "Count by one or more of: "+strings.Join(dimensions, ", "))
	flags.StringVarP(&o.output, "output", "o", "table", "One of: "+strings.Join(auditFormats(), ", "))
	flags.StringArrayVar(&o.from.Logs, "from-audit-log", nil, "Read the API server's audit log `FILE` (plain, gzip, or - for standard input) instead of the cluster. Can be repeated")
	flags.BoolVar(&o.unreviewed, "unreviewed", false, "Only the windows that nobody has signed off")
	flags.BoolVar(&o.from.Drift, "drift", false, "Also report what is outside Git now, as drift finds it. Only -n, -A and --app narrow that")
	flags.StringSliceVar(&o.from.Contexts, "contexts", nil, "Read the clusters of these kubeconfig contexts. One that cannot be read is stated as a gap")
	flags.StringArrayVar(&o.from.Merged, "merge", nil, "Also read `FILE`, an earlier export from -o json, and count each record once. Can be repeated")
	flags.StringArrayVar(&o.from.Exports, "from-export", nil, "Like --merge `FILE`, but read no cluster. Can be repeated")
	completeFlag(cmd, "contexts", completer{&targets.Target{Session: s}}.contextNames)
	completeFlag(cmd, "verdict", oneOf(verdicts...))
	completeFlag(cmd, "group-by", oneOf(dimensions...))
	completeFlag(cmd, "output", oneOf(auditFormats()...))
	completeFlag(cmd, "since", oneOf("1h", "24h", "7d", "30d", "90d"))
	return cmd
}

func auditFormats() []string { return slices.Sorted(maps.Keys(report.Formats)) }

func (o *auditOptions) run(ctx context.Context, now time.Time) error {
	format := strings.ToLower(o.output)
	write, known := report.Formats[format]
	if !known {
		return fmt.Errorf("--output: %q is not one of %s", o.output, strings.Join(auditFormats(), ", "))
	}
	groupBy, err := history.ParseDimensions(o.groupBy)
	if err != nil {
		return fmt.Errorf("--group-by: %w", err)
	}
	if groupBy != nil && format == "html" {
		return errors.New("--group-by does not apply to the HTML report, which ranks people, apps and fields itself")
	}
	filter, err := o.filter(now)
	if err != nil {
		return err
	}

	found, err := audit.Read(ctx, o.Session, o.from, filter, now)
	if err != nil {
		return err
	}
	o.Progress("")
	if o.unreviewed {
		found.KeepUnreviewed()
	}
	if groupBy != nil {
		found.Summarize(groupBy)
	}
	// This goes to standard error, so that a table's or a CSV's header stays its first line.
	for _, line := range report.Coverage(found) {
		fmt.Fprintln(o.ErrOut, line)
	}
	if err := write(o.Out, found); err != nil {
		return err
	}
	o.explainOmissions(found)
	return nil
}

func (o *auditOptions) filter(now time.Time) (filter history.Filter, err error) {
	filter.Users, filter.Apps = o.users, o.apps
	if filter.Since, err = history.ParseSince(o.since, now); err != nil {
		return filter, fmt.Errorf("--since: %w", err)
	}
	if filter.Until, err = history.ParseUntil(o.until, now); err != nil {
		return filter, fmt.Errorf("--until: %w", err)
	}
	if !filter.Until.IsZero() && !filter.Since.Before(filter.Until) {
		return filter, fmt.Errorf("--since (%s) must come before --until (%s)", filter.Since.Format(time.RFC3339), filter.Until.Format(time.RFC3339))
	}
	if filter.Verdicts, err = history.ParseVerdicts(o.verdicts); err != nil {
		return filter, fmt.Errorf("--verdict: %w", err)
	}
	if len(o.from.Logs) == 0 && slices.Contains(filter.Verdicts, history.VerdictFailedOpen) {
		return filter, errors.New("--verdict failed-open needs --from-audit-log: such writes never reached the guard, so it has no record of them")
	}

	switch {
	case o.allNamespaces:
	case len(o.from.Logs)+len(o.from.Exports) > 0:
		// The file may be another cluster's, so the context's namespace means nothing.
		filter.Namespace = *o.Flags.Namespace
	default:
		filter.Namespace, _, err = o.Flags.ToRawKubeConfigLoader().Namespace()
	}
	return filter, err
}

func (o *auditOptions) explainOmissions(found *history.History) {
	for _, omission := range report.Omissions(found) {
		fmt.Fprintln(o.ErrOut, "Warning:", omission)
	}
	switch {
	case len(found.Entries)+len(found.Windows)+len(found.Restored)+len(found.Drift) > 0:
	case found.Filter.Namespace != "":
		fmt.Fprintf(o.ErrOut, "Nothing found in namespace %s. Use -A for all namespaces.\n", plain.Line(found.Filter.Namespace))
	default:
		fmt.Fprintln(o.ErrOut, "Nothing found.")
	}
}

// checkSources also takes in the arguments: the shell turns "--merge q*.json" into one value and more arguments.
func (o *auditOptions) checkSources(args []string) error {
	switch {
	case len(o.from.Logs) > 0 && len(o.from.Contexts)+len(o.from.Exports)+len(o.from.Merged) > 0:
		return errors.New("--from-audit-log cannot be combined with --contexts, --merge or --from-export: a log's rows name no record, so they would count twice")
	case o.from.Drift && len(o.from.Logs)+len(o.from.Exports) > 0:
		return errors.New("--drift reads a cluster, so it cannot be combined with --from-audit-log or --from-export")
	case o.from.Drift && len(o.groupBy) > 0:
		return errors.New("--drift cannot be combined with --group-by, which counts requests")
	case len(o.from.Exports) > 0 && len(o.from.Contexts)+len(o.from.Merged) > 0:
		return errors.New("--from-export reads no cluster, so it cannot be combined with --contexts or --merge. To read both, give each file to --merge")
	case len(o.from.Contexts) > 0 && cmp.Or(*o.Flags.Context, *o.Flags.ClusterName, *o.Flags.APIServer, *o.Flags.BearerToken) != "":
		return errors.New("--contexts takes each cluster and its credentials from the kubeconfig, so it cannot be combined with --context, --cluster, --server or --token")
	}
	for _, files := range []*[]string{&o.from.Logs, &o.from.Exports, &o.from.Merged} {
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
