// Command gitonly is the guard: an admission webhook that makes Git the only way to change what
// Argo CD or Flux manages.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"gitonly.dev/gitonly/internal/version"
)

func main() {
	root := &cobra.Command{
		Use:           "gitonly",
		Short:         "Make Git the only way to change what Argo CD or Flux manages",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serveCommand(), linkCommand(), reviewCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			_, _ = fmt.Fprintln(command.OutOrStdout(), "gitonly", version.String())
		},
	})
	switch err := root.ExecuteContext(signals.SetupSignalHandler()); {
	case errors.Is(err, errDenied):
		os.Exit(2)
	case err != nil:
		fmt.Fprintln(os.Stderr, "gitonly:", err)
		os.Exit(1)
	}
}
