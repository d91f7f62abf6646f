package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/session"
)

func newDriftCommand(s *session.Session) *cobra.Command {
	var (
		p        = newPrinter(s)
		options  drift.Options
		exitCode bool
	)
	cmd := p.command(&cobra.Command{
		Use:   "drift [-n NAMESPACE | -A] [--app NAME]",
		Short: "List what people have put in the cluster outside Git, each with the command that settles it",
		Long: `List what people have put in the cluster outside Git, each with the command that settles it: fields on managed
objects, objects with no owner beside them, and Helm releases and revisions.

It needs nothing installed, writes nothing, and says what you may not read. managedFields name the tool that
wrote something, and not the person. An object with the annotation ` + v1alpha1.AnnotationUnmanaged + `: REASON is only counted.`,
		Example: `  kubectl gitonly drift -n shop

  # The whole cluster, in a pipeline
  kubectl gitonly drift -A --exit-code -o json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("drift takes no arguments, but got %q: narrow it with -n or --app", args[0])
			}
			return nil
		},
	}, func(ctx context.Context) error {
		if p.App != "" {
			options.Apps = append(options.Apps, p.NamedApp())
		}
		switch {
		case p.AllNamespaces:
			options.Scope = handmade.Everywhere
		case p.App == "" || *s.Flags.Namespace != "":
			options.Scope.Namespaces = []string{p.Namespace}
		}
		list, err := drift.Find(ctx, s, options)
		if err != nil {
			return err
		}
		if err := printDrift(p, list); err != nil || !exitCode {
			return err
		}
		switch {
		case len(list.Items) > 0:
			return errFindings
		case list.Failed():
			return errors.New("not all of the cluster could be read, so there may be drift")
		default:
			return nil
		}
	})
	addAppFlag(cmd, p.Target)
	cmd.Flags().BoolVarP(&p.AllNamespaces, "all-namespaces", "A", false, "Cover every namespace, and cluster-scoped objects")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "Exit with 2 if there is a finding, and with 1 if a read failed for another reason than your rights")
	cmd.Flags().BoolVar(&options.ListExcused, "unmanaged", false, "Also list what is meant to be made by hand, and what sets up GitOps")
	return cmd
}

func printDrift(p *printer, list *drift.List) error {
	switch {
	case strings.EqualFold(p.output.format, "name"):
		for _, finding := range list.Items {
			p.line(p.Out, "%s", finding.Object.TypeAndName())
		}
	case p.output.format == "":
		for _, finding := range list.Items {
			printFinding(p, finding)
		}
		printExcused(p, "Meant to be made by hand:", list.Unmanaged)
		printExcused(p, "Made by hand to set up GitOps:", list.Bootstrap)
		printSyncs(p, "%s has a commit that it saw no reason to sync. If that adopts a field above, only a sync shows it", list.Syncs)
	}
	for _, line := range list.Totals() {
		p.say("%s", line)
	}
	if list.Counts.Unmanaged+list.Counts.Bootstrap > 0 && list.Unmanaged == nil {
		p.say("To list those, add --unmanaged.")
	}
	if len(list.Items) > 0 {
		p.say(drift.AboutTools)
	}
	for _, gap := range list.Gaps() {
		p.note("%s", gap)
	}
	return p.emit(list)
}

var actionLabels = map[drift.Action]string{drift.Adopt: "Bring it to Git:", drift.Discard: "Take it out:", drift.Keep: "Keep it as it is:"}

func printFinding(p *printer, finding drift.Finding) {
	if finding.Type == drift.Fields {
		p.say("%s", finding.Summary())
	} else {
		p.say("%s  (%s)", finding.Summary(), drift.Signature(finding.Tool, finding.At))
	}
	for _, field := range finding.Fields {
		p.say("  %s  (%s)", field.Summary, drift.Signature(field.Tool, field.At))
	}
	for _, note := range finding.Notes {
		p.say("  %s", note)
	}
	for _, command := range finding.Commands {
		p.say("    %-17s %s", actionLabels[command.Action], command.Command)
	}
	if why := finding.WhyNotDiscarded(); why != "" {
		p.say("    It cannot be taken out from here: %s.", why)
	}
	p.say("")
}

func printExcused(p *printer, heading string, objects []drift.Excused) {
	if len(objects) == 0 {
		return
	}
	p.say("%s", heading)
	for _, excused := range objects {
		p.say("  %s: %s", excused.Object, excused.Reason)
	}
	p.say("")
}

// printSyncs takes a sentence with a place for the owner, and no full stop.
func printSyncs(p *printer, sentence string, syncs []drift.Sync) {
	for _, sync := range syncs {
		if sync.Command == "" {
			p.say(sentence+".", sync.Owner)
		} else {
			p.say(sentence+":", sync.Owner)
			p.say("  %s", sync.Command)
		}
	}
}
