// Package cli is the plugin's command line. Each verb has a file, with its flags and its printer. Its work is in another package.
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

	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Run carries out a command line, whose first word is the program, and returns the exit code.
func Run(ctx context.Context, commandLine []string, environment session.Environment) int {
	// The libraries log the errors that they also return.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	s, progress := session.New(environment), newProgress(environment.ErrOut)
	s.Progress, s.Warn = progress.step, progress.warnOnce
	root := NewCommand(s)
	root.SetArgs(arguments(commandLine))
	err := root.ExecuteContext(ctx)
	progress.clear()

	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	default:
		printError(s.ErrOut, err)
		return 1
	}
}

// exitCode is the error that a verb returns when it has said all there is to say.
type exitCode int //nolint:errname // It is a result, not a failure.

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

//go:generate go run ../../../hack/clidoc ../../../docs/reference/cli.md

// NewCommand has all the verbs.
func NewCommand(s *session.Session) *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-gitonly",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl gitonly"},
		Short:         "Find drift, fix production in an emergency, bring changes to Git, and review what happened",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(s.In)
	root.SetOut(s.Out)
	root.SetErr(s.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help' for usage", err, cmd.CommandPath())
	})
	s.Flags.AddFlags(root.PersistentFlags())
	names := completer{&targets.Target{Session: s}}
	completeFlag(root, "namespace", names.namespaceNames)
	completeFlag(root, "context", names.contextNames)

	root.AddCommand(
		newDriftCommand(s),
		newAdoptCommand(s),
		newDiscardCommand(s),
		newBreakGlassCommand(s),
		newPauseCommand(s),
		newRollbackCommand(s),
		newExtendCommand(s),
		newStatusCommand(s),
		newPatchCommand(s),
		newProposeCommand(s),
		newCloseCommand(s),
		newRevertCommand(s),
		newReapplyCommand(s),
		newSignOffCommand(s),
		newAuditCommand(s),
		newExplainCommand(s),
		newDoctorCommand(s),
		newCaptureCommand(s),
		newVersionCommand(s),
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
