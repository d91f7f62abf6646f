package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/printers"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

type explainResult struct {
	metav1.TypeMeta `json:",inline"`
	*explain.Explanation

	Windows []results.Window `json:"windows"`
}

func newExplainCommand(s *session.Session) *cobra.Command {
	p, allFields := newPrinter(s), false
	cmd := p.command(&cobra.Command{
		Use:   "explain TYPE/NAME",
		Short: "Show who owns an object, what Git declares of it, and what may be changed by hand",
		Long: `Show who owns an object, what Git declares of it, and what may be changed by hand.

Each field has the class that the guard gives to a change of it. When enforcing, the guard denies
"declared" and "mark", treats "added" as the value additions says, warns of "note", and lets
"ignored" and "routine" pass. Nothing is written, and no value of a Secret is shown.`,
		Example: `  kubectl gitonly explain deployment/checkout -n shop
  kubectl gitonly explain deployment/checkout -n shop -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 || strings.Contains(args[0], "/") == (len(args) == 2) {
				return errors.New("name one object as TYPE/NAME, such as deployment/checkout")
			}
			return nil
		},
		ValidArgsFunction: completeArgument(completer{p.Target}.anyObjects),
	}, func(ctx context.Context) error {
		ref, err := p.NamedObject()
		if err != nil {
			return err
		}
		e, err := explain.Object(ctx, s, ref)
		if err != nil {
			return s.Explain(err, ref)
		}
		return printExplanation(p, e, allFields)
	})
	cmd.Flags().BoolVar(&allFields, "all-fields", false, "Also list the fields that neither Git nor anyone else has set, such as the server's defaults")
	addOwnerContextFlag(cmd, p)
	return cmd
}

func printExplanation(p *printer, e *explain.Explanation, allFields bool) (err error) {
	if p.output.format == "" {
		summarize(p, e)
		err = listFields(p, e.Fields, allFields)
	} else {
		result := explainResult{results.Kind("Explanation"), e, []results.Window{}}
		for _, window := range e.Windows {
			result.Windows = append(result.Windows, results.NewWindow(e.Records, window))
		}
		err = p.emit(result, e.Windows...)
	}
	for _, note := range e.Notes {
		p.note("Note: %s", note)
	}
	return err
}

func summarize(p *printer, e *explain.Explanation) {
	line := func(label, format string, args ...any) { p.say("%-12s%s", label+":", fmt.Sprintf(format, args...)) }
	line("Object", "%s", e.Object)
	line("Owner", "%s", ownerPhrase(e))
	for _, source := range e.Sources {
		line("Source", "%s", source)
	}
	if e.Owner == nil && len(e.Windows) == 0 {
		return
	}

	origin := map[string]string{"namespace": "the namespace's label " + v1alpha1.LabelMode, "cluster": "the cluster's", "default": "assumed"}
	line("Mode", "%s (%s); additions: %s", e.Mode, origin[e.ModeFrom], e.Additions)
	for _, window := range e.Windows {
		grant := windows.LatestGrant(window)
		state := windows.StateOf(window, e.Records.Now)
		if !window.OpenAt(e.Records.Now) {
			state += ", and left changes unsettled"
		}
		line("Window", "%s on %s, %s; by %s: %s", window.Name, windows.SubjectOf(window), state, grant.By, grant.Reason)
	}
	switch {
	case len(e.Windows) > 0:
	case e.WindowsKnown:
		line("Window", "none is open")
	default:
		line("Window", "none that you may see")
	}
	if e.Autoscaler != "" {
		line("Scaled by", "HorizontalPodAutoscaler %s", e.Autoscaler)
	}
	for _, rule := range e.IgnoreRules {
		line("Ignored", "%s (%s)", ignoredPhrase(rule), rule.Origin)
	}
	if e.Deletion != "" {
		line("Deletion", "%s", e.Deletion)
	}
}

func ownerPhrase(e *explain.Explanation) string {
	switch e.Relation {
	case ownership.Managed:
		return e.Owner.String()
	case ownership.Orphan:
		return fmt.Sprintf("none. It is marked by %s, which no longer has it in Git, so edits get a warning at most", e.Owner)
	case ownership.Root:
		return fmt.Sprintf("none. It was applied by hand, and says what %s deploys", e.Owner.Engine)
	case ownership.Container:
		if e.Owner == nil {
			return "none, but it may hold managed objects, so the guard may deny its deletion"
		}
		return fmt.Sprintf("none, but it holds objects managed by %s", e.Owner)
	default:
		return "none. Neither Argo CD nor Flux manages it, so the guard leaves it alone"
	}
}

func ignoredPhrase(rule explain.IgnoreRule) string {
	if slices.Contains(rule.JSONPointers, "") {
		return "the whole object"
	}
	parts := slices.Concat(rule.JSONPointers, rule.JQPathExpressions)
	for _, manager := range rule.ManagedFieldsManagers {
		parts = append(parts, "what "+manager+" sets")
	}
	return strings.Join(parts, ", ")
}

func gitValuePhrase(field explain.Field) string {
	switch {
	case field.GitValue != "":
		return "Git has " + plain.Shorten(field.GitValue, 40)
	case field.InGit == explain.No:
		return "not in Git"
	default:
		return "Git's value is not shown"
	}
}

func listFields(p *printer, all []explain.Field, allFields bool) error {
	if len(all) == 0 {
		return nil
	}
	shown := slice.Without(all, func(field explain.Field) bool {
		return !allFields && field.InGit == explain.No && field.Class == v1alpha1.ClassAdded && len(field.SetBy) == 0
	})
	table := printers.GetNewTabWriter(p.Out)
	fmt.Fprintln(table, "\nFIELD\tIN GIT\tCLASS\tVALUE\tDETAIL")
	for _, field := range shown {
		var details []string
		if field.Held {
			details = append(details, "changed under a window; "+gitValuePhrase(field))
		}
		if field.IgnoredBy != "" {
			details = append(details, field.IgnoredBy)
		}
		if len(field.SetBy) > 0 {
			details = append(details, "set by "+strings.Join(field.SetBy, ", "))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", plain.Line(field.Path), field.InGit, field.Class,
			plain.Line(plain.Shorten(cmp.Or(field.Value, "(hidden)"), 40)), plain.Line(strings.Join(details, "; ")))
	}
	if left := len(all) - len(shown); left > 0 {
		fmt.Fprintf(table, "\nFields left at their defaults: %d. Changing one is an addition. --all-fields lists them.\n", left)
	}
	return table.Flush()
}
