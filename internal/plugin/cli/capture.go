package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/plugin/capture"
	"gitonly.dev/gitonly/internal/plugin/session"
)

func newCaptureCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use:   "capture -- KUBECTL_ARGUMENTS",
		Short: "Save the request that a kubectl command would make, to test a policy with gitonly review",
		Long: `Save the request that a kubectl command would make, to test a policy with gitonly review.

The command runs against the cluster as a dry run, so nothing changes. Its first update or deletion
is printed as an AdmissionReview, with the object's owner. Secrets' values and credentials in URLs
are concealed. To capture someone else's request, put --as and --as-group before the --.`,
		Example: `  kubectl gitonly capture -- -n shop scale deployment/checkout --replicas=10 > request.json
  gitonly review request.json --policy scaling.rego`,
		Args:              checkCaptured,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.Connect(); err != nil {
				return err
			}
			review, writes, err := capture.Run(cmd.Context(), s, args)
			if err != nil {
				return err
			}
			if len(writes) > 1 {
				s.Warn("The command makes %d writes. This is the first, to %s/%s.", len(writes), writes[0].Resource, writes[0].Name)
			}
			_, err = fmt.Fprintf(s.Out, "%s\n", review)
			return err
		},
	}
}

// checkCaptured refuses the flags with which kubectl would go round the proxy, and so make a real write, or lose its identity.
func checkCaptured(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.ArgsLenAtDash() != 0 {
		return errors.New("put kubectl's arguments after --, as in: kubectl gitonly capture -- scale deployment/checkout --replicas=10")
	}
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		connects := []string{"--kubeconfig", "--kuberc", "--context", "--cluster", "--user", "--server", "--token", "--as", "--as-group", "--as-uid"}
		if slices.Contains(connects, flag) || strings.HasPrefix(flag, "-s") {
			return fmt.Errorf("put %s before the --, so that it applies to the capture", flag)
		}
	}
	return nil
}
