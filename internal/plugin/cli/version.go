package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/version"
)

func newVersionCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the plugin's version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(s.Out, "kubectl-gitonly", version.String())
			return err
		},
	}
}
