package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/incident"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

func newBreakGlassCommand(s *session.Session) *cobra.Command {
	var (
		p       = newPrinter(s)
		request incident.Request
		allowUI bool
	)
	p.TakesSeveral = true
	cmd := p.command(&cobra.Command{
		Use:   "break-glass (TYPE/NAME... | [TYPE] -l SELECTOR | --app NAME | --whole-namespace) --reason TEXT",
		Short: "Open a window in which you can fix things by hand",
		Long: `Open a window in which you can fix things by hand, with plain kubectl.

While it is open, your changes are recorded, and self-heal does not undo them. To make a deletion hold, use "pause".
When it ends, Git's values return, so bring the fix to Git before then: see "kubectl gitonly patch".`,
		Example: `  # Everything that an Application, Kustomization or HelmRelease manages
  kubectl gitonly break-glass --app shop -n shop --for 1h --reason 'INC-42: checkout is down'

  # Everything in a namespace, also through Argo CD's UI
  kubectl gitonly break-glass --whole-namespace -n shop --allow-ui --reason 'INC-42'

  # A window for each of some objects
  kubectl gitonly break-glass deployment/checkout configmap/checkout -n shop --reason 'INC-42'
  kubectl gitonly break-glass deployment -l tier=web -n shop --reason 'INC-42'`,
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return completeArgument(completer{p.Target}.anyObjects)(cmd, nil, typed)
		},
	}, func(ctx context.Context) error {
		all, err := incident.BreakGlass(ctx, p.Target, request, allowUI)
		for _, opened := range all {
			printOpened(p, opened, request.Ticket)
		}
		if err != nil {
			return err
		}
		adviseOnFix(p, all)
		return emitOpenings(p, all, len(all) > 1 || p.Selector != "")
	})
	addTargetFlags(cmd, p.Target)
	addOpeningFlags(cmd, s, &request)
	cmd.Flags().StringVarP(&p.Selector, "selector", "l", "", "The managed objects that have these labels, of the named types or of any")
	cmd.Flags().BoolVar(&allowUI, "allow-ui", false, "Let anyone who may write through Argo CD's UI or CLI use the window. That is recorded under your name")
	completeFlag(cmd, "selector", oneOf())
	return cmd
}

func printOpened(p *printer, opened incident.Opened, ticket string) {
	switch window := opened.Window; {
	case window == nil:
		printIfUnmanaged(p, opened)
	case opened.WasOpen:
		grant := windows.LatestGrant(window)
		p.say("A window on %s is already %s, by %s: %s", windows.SubjectOf(window), windows.StateOf(window, opened.Records.Now), grant.By, grant.Reason)
		p.say("Any responder can use it, so it was left as it is.")
		if ticket = annotation.CleanTicket(ticket); ticket != "" && ticket != grant.Ticket {
			p.say("To add your ticket to its record: %s",
				p.Kubectl(opened.Object.Namespace, "annotate", "--overwrite", opened.Object.TypeAndName(), v1alpha1.AnnotationBreakGlassTicket+"="+ticket))
		}
	default:
		p.say("The window on %s is %s.", windows.SubjectOf(window), windows.StateOf(window, opened.Records.Now))
	}
}

func printIfUnmanaged(p *printer, opened incident.Opened) {
	if opened.Unmanaged {
		p.say("Neither Argo CD nor Flux manages %s, so you need no window to change it. None was opened.", opened.Object)
		p.say("If it is made from another object, as a Pod is from a Deployment, open the window on that one.")
	}
}

func adviseOnFix(p *printer, all incident.Openings) {
	open := recordsOf(all.Windows())
	if len(open) == 0 || !slices.ContainsFunc(all, func(opened incident.Opened) bool { return !opened.WasOpen }) {
		return
	}
	command := func(verb string, flags ...string) string {
		if len(open) > 1 {
			return p.Gitonly(p.Namespace, verb, append([]string{"--all"}, flags...)...)
		}
		return p.About(open[0], verb, flags...)
	}
	if slices.ContainsFunc(all, func(opened incident.Opened) bool { return opened.CannotHold }) {
		p.say("You may make your fix with kubectl now, but self-heal can UNDO it: see the warning above. Only a commit will last.")
	} else if elsewhere := all[0].Elsewhere; elsewhere != "" {
		p.say("%s deploys to %s. This window covers only what it manages in the cluster that you ran this in.", open[0].Spec.Owner, elsewhere)
		p.say("To fix things in another, open a window there:  %s", session.Kubectl("NAMESPACE", "gitonly", "break-glass", "--app", open[0].Spec.Owner.Name,
			"--reason", open[0].Opening().Reason, "--context", "SPOKE"))
	} else if open[0].Spec.Pause == nil {
		p.say("Make your fix with kubectl now. Self-heal will leave it alone, but will recreate what you delete.")
	}
	if by := open[0].Spec.UIAllowedBy; by != "" && !slices.ContainsFunc(open, func(window *windows.Window) bool { return window.Spec.UIAllowedBy != by }) {
		p.say("Writes through Argo CD's UI and CLI can use the window too. They are recorded under the name %s.", by)
	}
	p.say("Then, before the window ends:")
	p.say("  bring the fix to Git:  %s", command("patch"))
	p.say("  or get more time:      %s", command("extend", "--for", "30m"))
}

func emitOpenings(p *printer, all incident.Openings, asList bool) error {
	switch open := all.Windows(); {
	case asList:
		return p.emit(incident.NewWindowList(open...), recordsOf(open)...)
	case len(open) == 1:
		return p.emit(open[0], open[0].Record)
	default:
		return nil
	}
}
