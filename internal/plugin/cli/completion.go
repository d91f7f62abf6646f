package cli

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// completionTimeout keeps an unreachable cluster from freezing the shell.
const completionTimeout = 3 * time.Second

// arguments drops the program's name. kubectl completes a plugin's arguments by running
// kubectl_complete-PLUGIN, so a link to this program under that name asks for completions.
func arguments(commandLine []string) []string {
	program, args := filepath.Base(commandLine[0]), commandLine[1:]
	if strings.HasPrefix(program, "kubectl_complete-") {
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return args
}

// completeFlag offers the candidates that start with what was typed, and never file names.
func completeFlag(cmd *cobra.Command, flag string, candidates func(context.Context) []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag,
		func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
			defer cancel()
			return slices.DeleteFunc(candidates(ctx), func(candidate string) bool {
				return !strings.HasPrefix(candidate, typed)
			}), cobra.ShellCompDirectiveNoFileComp
		}))
}

// oneOf is the candidates of a flag that has a fixed set of values.
func oneOf(values ...string) func(context.Context) []string {
	return func(context.Context) []string { return slices.Clone(values) }
}
