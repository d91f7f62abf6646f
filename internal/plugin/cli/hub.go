package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/timetext"
)

func addOwnerContextFlag(cmd *cobra.Command, p *printer) {
	cmd.Flags().StringVar(&p.OwnerContext, "owner-context", "", "The kubeconfig's `CONTEXT` for the hub that has the app, where no link mirrors it here")
	cmd.Flags().StringVar(&p.OwnerNamespace, "owner-namespace", "", "The app's `NAMESPACE` on that hub, if several there have its name")
	completeFlag(cmd, "owner-namespace", oneOf())
	completeFlag(cmd, "owner-context", completer{p.Target}.contextNames)
}

// commandLineOf repeats a verb as it was given, but for credentials.
func commandLineOf(cmd *cobra.Command, args []string) []string {
	words := append([]string{cmd.Name()}, args...)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			switch {
			case slices.Contains([]string{"token", "password"}, flag.Name):
			case flag.NoOptDefVal == value && value != "":
				words = append(words, "--"+flag.Name)
			case flag.NoOptDefVal != "":
				words = append(words, "--"+flag.Name+"="+value)
			default:
				words = append(words, "--"+flag.Name, credential.Redact(value))
			}
		}
	})
	return words
}

// onHub moves pause or rollback to the hub, if the user has named one. It returns what to say when that has worked.
func onHub(ctx context.Context, p *printer, reason string) (sayAfterwards func(), err error) {
	if p.OwnerContext == "" || p.App == "" {
		return func() {}, nil
	}
	window := p.Gitonly(p.Namespace, "break-glass", "--app", p.App, "--reason", credential.Redact(reason))
	return func() { p.say("That window is the hub's. To change things by hand in the spoke too:  %s", window) }, incident.MoveToHub(ctx, p.Target)
}

// adviseOnUnseen is for a window whose owner the guard cannot see. It offers no revert, since the fix may have been merged.
func adviseOnUnseen(p *printer, list *incident.WindowList, window *windows.Window) {
	p.say("  The guard cannot tell from here whether Git has these: their app is on a hub whose link is absent or down, or it has been deleted.")
	for _, seen := range list.OnHub {
		switch commit := gitops.ShortRevision(seen.Commit); {
		case seen.Window != window.Name:
		case seen.InSync:
			p.say("  On the hub, %s finds %s in sync at %s. So Git has the changes to the fields that it sets.", seen.Owner, seen.Object, commit)
		default:
			p.say("  On the hub, %s is at %s, and has not found %s in sync since the change.", seen.Owner, commit, seen.Object)
		}
	}
	if p.OwnerContext == "" {
		p.say("  To ask the hub:   %s", p.ViaHub())
	}
	p.say("  If you have not:  %s", p.Exactly(list.Records, window, "patch"))
}

func noteHubsLimit(p *printer, window *windows.Window) {
	if breakglass.EndsSoonerOnHub(window) {
		p.say("  The hub %s ends the pause SOONER, at %s. It allows no more, or has not heard of the extension yet.", window.Relay().Hub, timetext.Clock(breakglass.FirstEnd(window), p.Now()))
	}
}

func notResumedOnHub(p *printer, window *windows.Window) string {
	return fmt.Sprintf("The hub %s has NOT said that it has resumed %s. It needs its guard for that, and Git to end a rollback. If only its link is down, it does so by itself at %s.",
		window.Relay().Hub, window.Spec.Owner, timetext.Clock(window.Spec.ExpiresAt.Time, p.Now()))
}
