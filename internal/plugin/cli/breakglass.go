package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

type breakGlassOptions struct {
	opener
	allowUI bool
}

func newBreakGlassCommand(p *plugin) *cobra.Command {
	o := &breakGlassOptions{opener: opener{responder: responder{plugin: p, target: targetFlags{takesSeveral: true}}}}
	cmd := o.command(&cobra.Command{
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
			return completeArgument(o.anyObjects)(cmd, nil, typed)
		},
	}, o.run)
	o.addTargetFlags(cmd)
	o.addOpeningFlags(cmd)
	cmd.Flags().StringVarP(&o.target.selector, "selector", "l", "", "The managed objects that have these labels, of the named types or of any")
	cmd.Flags().BoolVar(&o.allowUI, "allow-ui", false, "Let anyone who may write through Argo CD's UI or CLI use the window. That is recorded under your name")
	completeFlag(cmd, "selector", oneOf())
	return cmd
}

func (o *breakGlassOptions) run(ctx context.Context) error {
	if o.target.count() == 0 {
		return fmt.Errorf("say what to open the window on (%s), as in:\n  %s", targetUsage, o.gitonly(o.ns, o.verb, "deployment/NAME", "--reason", "WHY"))
	}
	if err := o.begin(ctx); err != nil {
		return err
	}
	places, err := o.places(ctx)
	if err != nil {
		return err
	}
	for i := range places {
		p := &places[i]
		p.options.AllowUI = p.options.AllowUI || o.allowUI
		// One plain request is a single write, which the guard refuses whole.
		if (len(places) > 1 || p.options != annotation.Options{}) && !o.isEnough(p.window) {
			if _, err := o.rehearse(ctx, *p); err != nil {
				return err
			}
		}
	}

	result := newWindowList()
	var all []*windows.Window
	for _, p := range places {
		records, window, err := o.openUnlessEnough(ctx, p)
		if err != nil {
			return err
		}
		if window != nil {
			all, result.Items = append(all, window), append(result.Items, newWindowResult(records, window))
		}
	}
	if slices.ContainsFunc(places, func(p place) bool { return !o.isEnough(p.window) }) && len(all) > 0 {
		o.advise(all)
	}
	switch {
	case len(places) > 1 || o.target.selector != "":
		return o.output.print(o.Out, result, all...)
	case len(all) == 1:
		return o.output.print(o.Out, result.Items[0], all...)
	default:
		return nil
	}
}

// isEnough reports whether a window, which may be nil, gives all that was asked for.
func (o *breakGlassOptions) isEnough(window *windows.Window) bool {
	return o.outlasts(window) && (!o.allowUI || window.Spec.UIAllowedBy != "")
}

func (o *breakGlassOptions) openUnlessEnough(ctx context.Context, p place) (*windows.Records, *windows.Window, error) {
	if o.isEnough(p.window) {
		grant := latestGrant(p.window)
		o.say("A window on %s is already %s, by %s: %s", subjectOf(p.window), standing(p.window, o.known.Now), grant.By, grant.Reason)
		o.say("Any responder can use it, so it was left as it is.")
		if ticket := annotation.CleanTicket(o.ticket); ticket != "" && ticket != grant.Ticket {
			o.say("To add your ticket to its record: %s",
				o.kubectl(p.ref.Namespace, "annotate", "--overwrite", windows.TypeAndName(p.ref), v1alpha1.AnnotationBreakGlassTicket+"="+ticket))
		}
		return o.known, p.window, nil
	}
	records, window, err := o.open(ctx, p)
	if window != nil {
		o.say("The window on %s is %s.", subjectOf(window), standing(window, records.Now))
	}
	return records, window, err
}

func (o *breakGlassOptions) advise(opened []*windows.Window) {
	command := func(verb string, flags ...string) string {
		if len(opened) > 1 {
			return o.gitonly(o.ns, verb, append([]string{"--all"}, flags...)...)
		}
		return o.about(opened[0], verb, flags...)
	}
	if o.warnings.cannotHold {
		o.say("You may make your fix with kubectl now, but self-heal can UNDO it: see the warning above. Only a commit will last.")
	} else if opened[0].Spec.Pause == nil {
		o.say("Make your fix with kubectl now. Self-heal will leave it alone, but will recreate what you delete.")
	}
	if by := opened[0].Spec.UIAllowedBy; by != "" {
		o.say("Writes through Argo CD's UI and CLI can use the window too. They are recorded under the name %s.", by)
	}
	o.say("Then, before the window ends:")
	o.say("  bring the fix to Git:  %s", command("patch"))
	o.say("  or get more time:      %s", command("extend", "--for", "30m"))
}

func (o *breakGlassOptions) places(ctx context.Context) ([]place, error) {
	switch {
	case o.target.app != "":
		var flags []string
		if o.allowUI {
			flags = append(flags, "--allow-ui")
		}
		p, err := o.placeForApp(ctx, false, flags...)
		return []place{p}, err
	case o.target.wholeNamespace:
		p, err := o.placeForNamespace(ctx)
		return []place{p}, err
	}
	refs, err := o.selectedObjects(ctx)
	if err != nil {
		return nil, err
	}
	var rights []right
	for _, ref := range refs {
		if why := filter.NeverSent(ref); why != "" {
			return nil, fmt.Errorf("no window was opened, because a change to %s cannot be held: %s.\n"+
				"Nothing denies the change, but the engine may undo it. To keep it, change it in Git, or pause the app that manages it", ref, why)
		}
		rights = append(rights, toEdit(ref))
	}
	if err := o.need(ctx, rights...); err != nil {
		return nil, err
	}
	return o.readPlaces(ctx, refs)
}

func (o *breakGlassOptions) readPlaces(ctx context.Context, refs []v1alpha1.ObjectRef) ([]place, error) {
	var places []place
	for _, ref := range refs {
		p, err := o.readPlace(ctx, ref, annotation.Options{})
		switch {
		case apierrors.IsNotFound(err) && o.target.selector != "": // It has just been deleted.
		case err != nil:
			return nil, o.explain(err, ref)
		case p.window != nil && p.window.OnConfigMap():
			return nil, fmt.Errorf("%s only carries the window on %s. To extend that:\n  %s", ref, subjectOf(p.window), o.about(p.window, "extend"))
		default:
			places = append(places, p)
		}
	}
	return places, nil
}
