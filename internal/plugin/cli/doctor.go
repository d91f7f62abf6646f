package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/internal/plugin/doctor"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// errFindings differs from 1, so that CI can tell a cluster with faults from a doctor that could not run.
const errFindings exitCode = 2

var failOnChoices = []string{string(doctor.Error), string(doctor.Warning), "never"}

type doctorOptions struct {
	*session.Session
	output resultOutput

	failOn              string
	skip                []string
	since, outOfSyncFor string
}

type doctorResult struct {
	metav1.TypeMeta `json:",inline"`
	*doctor.Report
}

func newDoctorCommand(s *session.Session) *cobra.Command {
	o := &doctorOptions{Session: s}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the guard enforces, and find what makes GitOps unsafe here",
		Long: `Check that the guard enforces, and find what makes GitOps unsafe here.

It looks at the whole cluster, works before the guard is installed, and changes nothing: its only
write is a dry run. Each finding comes with its fix.

The exit code is 2 if a check at or above --fail-on found something or could not be completed,
1 if doctor could not run at all, and otherwise 0.`,
		Example: `  kubectl gitonly doctor
  kubectl gitonly doctor --fail-on warning --skip no-self-heal -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	o.output.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.failOn, "fail-on", string(doctor.Error), "The least severity that fails: "+strings.Join(failOnChoices, ", "))
	flags.StringSliceVar(&o.skip, "skip", nil, "Checks to leave out, by id")
	flags.StringVar(&o.since, "since", "7d", "How far back would-be denials count")
	flags.StringVar(&o.outOfSyncFor, "out-of-sync-for", "5m", "How long an app may differ from Git")
	completeFlag(cmd, "fail-on", oneOf(failOnChoices...))
	completeFlag(cmd, "skip", oneOf(doctor.IDs()...))
	return cmd
}

func (o *doctorOptions) check() (options doctor.Options, err error) {
	if o.failOn = strings.ToLower(o.failOn); !slices.Contains(failOnChoices, o.failOn) {
		return options, fmt.Errorf("--fail-on: %q is not one of %s", o.failOn, strings.Join(failOnChoices, ", "))
	}
	for _, id := range o.skip {
		if !slices.Contains(doctor.IDs(), id) {
			return options, fmt.Errorf("--skip: there is no check %q. There are: %s", id, strings.Join(doctor.IDs(), ", "))
		}
	}
	options.Skip = o.skip
	if options.Since, err = lengthFlag("--since", o.since); err != nil {
		return options, err
	}
	if options.OutOfSyncFor, err = lengthFlag("--out-of-sync-for", o.outOfSyncFor); err != nil {
		return options, err
	}
	return options, o.output.check()
}

func lengthFlag(flag, text string) (time.Duration, error) {
	length, err := timetext.ParseDuration(text)
	if err == nil && length == 0 {
		err = fmt.Errorf("%q %w", text, timetext.ErrNotADuration)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", flag, err)
	}
	return length, nil
}

func (o *doctorOptions) run(ctx context.Context) error {
	options, err := o.check()
	if err != nil {
		return err
	}
	if err := o.Connect(); err != nil {
		return err
	}
	if *o.Flags.Namespace != "" {
		fmt.Fprintln(o.ErrOut, "Note: doctor looks at the whole cluster, whatever -n says.")
	}
	snapshot, err := doctor.Gather(ctx, o.Session, options)
	if err != nil {
		return err
	}
	report := doctor.Examine(ctx, snapshot)
	report.AimFixes(o.ConnectionFlags())
	if err := o.print(report); err != nil {
		return err
	}
	if o.failOn != "never" && report.Fails(doctor.Severity(o.failOn)) {
		return errFindings
	}
	return nil
}

func (o *doctorOptions) print(report *doctor.Report) error {
	switch strings.ToLower(o.output.format) {
	case "":
		return report.WriteText(o.Out)
	case "name":
		for _, outcome := range report.Checks {
			if outcome.Status == doctor.Found || outcome.Status == doctor.Incomplete {
				fmt.Fprintln(o.Out, outcome.ID)
			}
		}
		return nil
	default:
		return o.output.print(o.Out, doctorResult{results.Kind("DoctorReport"), report})
	}
}
