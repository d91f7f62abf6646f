// Package cli is the plugin's command line, with one file for each verb.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"gitonly.dev/gitonly/internal/text/plain"
)

// Run carries out a command line, whose first word is the program, and returns the exit code.
func Run(ctx context.Context, commandLine []string, streams Environment) int {
	// The libraries log the errors that they also return.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	root := newRootCommand(newPlugin(streams))
	root.SetArgs(arguments(commandLine))
	err := root.ExecuteContext(ctx)

	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	default:
		printError(streams.ErrOut, err)
		return 1
	}
}

// exitCode is the error that a verb returns when it has said all there is to say.
type exitCode int //nolint:errname // It is a result, not a failure.

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func newRootCommand(p *plugin) *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-gitonly",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl gitonly"},
		Short:         "Fix production in an emergency, bring the fix to Git, and review what happened",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(p.In)
	root.SetOut(p.Out)
	root.SetErr(p.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help' for usage", err, cmd.CommandPath())
	})
	p.flags.AddFlags(root.PersistentFlags())
	p.completeKubeconfigFlags(root)

	root.AddCommand(
		newBreakGlassCommand(p),
		newPauseCommand(p),
		newRollbackCommand(p),
		newExtendCommand(p),
		newStatusCommand(p),
		newPatchCommand(p),
		newProposeCommand(p),
		newCloseCommand(p),
		newRevertCommand(p),
		newReapplyCommand(p),
		newSignOffCommand(p),
		newAuditCommand(p),
		newExplainCommand(p),
		newDoctorCommand(p),
		newCaptureCommand(p),
		newVersionCommand(p),
	)
	return root
}

// printError keeps the line breaks of a denial, and spells out any other control character.
func printError(out io.Writer, err error) {
	prefix := "error: "
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(out, prefix+plain.Line(strings.ReplaceAll(line, "\t", "  ")))
		prefix = ""
	}
}
