package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// targetFlags say what a verb is about.
type targetFlags struct {
	args           []string
	app            string
	allNamespaces  bool
	wholeNamespace bool
	window         string
	// all means every window that fits, where otherwise one must be chosen.
	all bool
	// takesSeveral is set for a verb that takes more than one object, and a selector.
	takesSeveral bool
	selector     string
}

const targetUsage = "TYPE/NAME | --app NAME | --whole-namespace"

func (r *responder) addAppFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.target.app, "app", "", "An Application, ApplicationSet, Kustomization or HelmRelease, as NAME, NAMESPACE/NAME or KIND:NAMESPACE/NAME")
	completeFlag(cmd, "app", r.appNames)
}

func (r *responder) addTargetFlags(cmd *cobra.Command) {
	r.addAppFlag(cmd)
	cmd.Flags().BoolVar(&r.target.wholeNamespace, "whole-namespace", false, "Everything in the namespace")
}

func (r *responder) addAllFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&r.target.all, "all", false, "Every window in the namespace, or all that fit what is named")
}

// addWindowFlags is for the verbs that act on a window that exists.
func (r *responder) addWindowFlags(cmd *cobra.Command) {
	r.addTargetFlags(cmd)
	cmd.Flags().StringVar(&r.target.window, "window", "", "The window's own name, as status shows it, where several fit")
	completeFlag(cmd, "window", r.windowNames)
	cmd.ValidArgsFunction = completeArgument(r.windowObjects)
}

func (t *targetFlags) count() int {
	return len(slices.DeleteFunc([]bool{len(t.args) > 0 || t.selector != "", t.app != "", t.wholeNamespace}, func(given bool) bool { return !given }))
}

func (t *targetFlags) check() error {
	_, isApp := annotation.ParseApp(t.app)
	switch {
	case t.selector != "" && (t.count() > 1 || len(t.args) > 1 || slices.ContainsFunc(t.args, hasType)):
		return errors.New("-l goes with types alone, as in deployment,configmap -l tier=web, or with nothing")
	case t.selector != "":
		return nil
	case t.hasStrayWord():
		return fmt.Errorf("%q is one word too many. Name one thing (%s), and put quotes around a --reason or --for that has spaces", t.args[len(t.args)-1], targetUsage)
	case t.count() > 1:
		return errors.New("give --app or --whole-namespace, not both")
	case len(t.args) == 1 && !strings.Contains(t.args[0], "/"):
		return fmt.Errorf("say what %q is, as in deployment/%[1]s or --app %[1]s", t.args[0])
	case t.app != "" && (!isApp || strings.Contains(t.app, ",")):
		return fmt.Errorf("--app takes NAME or NAMESPACE/NAME, such as argocd/shop, not %q", t.app)
	default:
		return nil
	}
}

func hasType(argument string) bool { return strings.Contains(argument, "/") }

// hasStrayWord recognises the rest of a reason that was typed without quotes.
func (t *targetFlags) hasStrayWord() bool {
	switch {
	case len(t.args) == 0:
		return false
	case t.count() > 1:
		return true
	case !t.takesSeveral:
		return len(t.args) > 2 || len(t.args) == 2 && hasType(t.args[0])
	default:
		return hasType(t.args[0]) && !hasType(t.args[len(t.args)-1])
	}
}

// namedObject resolves TYPE/NAME or --whole-namespace, without reading an object that may be gone.
func (r *responder) namedObject() (v1alpha1.ObjectRef, error) {
	if r.target.wholeNamespace {
		return v1alpha1.ObjectRef{Version: "v1", Kind: "Namespace", Name: r.ns}, nil
	}
	refs, err := r.namedObjects()
	if err != nil {
		return v1alpha1.ObjectRef{}, err
	}
	if len(refs) != 1 {
		return v1alpha1.ObjectRef{}, fmt.Errorf("%q names %d objects; name one", strings.Join(r.target.args, " "), len(refs))
	}
	return refs[0], nil
}

// choice is a window, and those of its outstanding changes that the command line is about.
type choice struct {
	window  *windows.Window
	changes []*v1alpha1.Change
	// isTarget is set when the command line names the window itself, and not just something changed under it.
	isTarget bool
}

// choices lists the open and unsettled windows that fit the command line.
func (r *responder) choices(ctx context.Context) (*windows.Records, []choice, error) {
	if len(r.target.args) > 0 {
		object, err := r.namedObject()
		if err != nil {
			return nil, nil, err
		}
		if object.IsNamespace() {
			r.ns = object.Name
		}
	}
	records, err := r.records(ctx, r.ns)
	if err != nil {
		return nil, nil, err
	}
	choices, err := r.choicesAmong(ctx, records)
	return records, choices, err
}

func (r *responder) choicesAmong(ctx context.Context, records *windows.Records) ([]choice, error) {
	var isTarget func(*windows.Window) bool
	var isNamed func(*v1alpha1.Change) bool
	switch app, _ := annotation.ParseApp(r.target.app); {
	case r.target.app != "":
		isTarget = func(w *windows.Window) bool { return w.Spec.Scope == v1alpha1.ScopeOwner && app.Is(w.Spec.Owner) }
		isNamed = func(change *v1alpha1.Change) bool { return app.Is(change.Owner) }
	case r.target.count() > 0:
		object, err := r.namedObject()
		if err != nil {
			return nil, err
		}
		isTarget = func(w *windows.Window) bool {
			return windows.SameName(w.Spec.Target, object) || object.IsNamespace() && w.Spec.Scope == v1alpha1.ScopeNamespace && w.Spec.Target.HomeNamespace() == object.Name
		}
		isNamed = func(change *v1alpha1.Change) bool {
			return windows.SameName(change.Object, object) && !r.target.wholeNamespace
		}
	}
	candidates := records.Windows
	if isTarget == nil {
		candidates, isTarget = records.In(ctx, r.cluster, r.ns), func(*windows.Window) bool { return true }
	}

	var choices []choice
	for _, window := range candidates {
		c := choice{window: window, changes: windows.Outstanding(window), isTarget: isTarget(window)}
		if !c.isTarget {
			c.changes = slices.DeleteFunc(c.changes, func(change *v1alpha1.Change) bool { return !isNamed(change) })
		}
		if (c.isTarget || len(c.changes) > 0) && (r.target.window == "" || r.target.window == window.Name) {
			choices = append(choices, c)
		}
	}
	return choices, nil
}

// namedWindows leaves out the windows of which the command line names only some changes.
func namedWindows(choices []choice) []*windows.Window {
	var named []*windows.Window
	for _, c := range choices {
		if c.isTarget {
			named = append(named, c.window)
		}
	}
	return named
}

// openWindows picks the one open window that the command line means, or all with --all. The flags are repeated in any advice.
func (r *responder) openWindows(ctx context.Context, flags ...string) (*windows.Records, []*windows.Window, error) {
	records, choices, err := r.choices(ctx)
	if err != nil {
		return nil, nil, err
	}
	open := slice.Where(choices, func(c choice) bool { return c.window.OpenAt(records.Now) })
	named := slice.Where(open, func(c choice) bool { return c.isTarget })
	switch {
	case len(named) == 1 || len(named) > 1 && r.target.all:
		return records, namedWindows(named), nil
	case len(named) > 1:
		return nil, nil, r.whichOne("several windows are open, and you did not say --all", records, named, flags)
	case len(open) > 0:
		return nil, nil, r.whichOne(fmt.Sprintf("no window is open %s itself, but it was changed under another", r.where()), records, open, flags)
	}
	message := "no window is open " + r.where() + "."
	if len(choices) > 0 {
		last := choices[len(choices)-1].window
		message += fmt.Sprintf(" The one on %s ended at %s. To open it again:\n  %s", subjectOf(last), clockTime(last.EndsAt(), records.Now),
			r.about(last, "break-glass", "--reason", latestGrant(last).Reason))
	} else {
		message += " " + r.elsewhere(records)
	}
	return nil, nil, errors.New(message)
}

// where says what the command line is about.
func (r *responder) where() string {
	switch {
	case r.target.window != "":
		return fmt.Sprintf("by the name %s", r.target.window)
	case r.target.app != "":
		return "on the app " + r.target.app
	case r.target.wholeNamespace:
		return "on the whole namespace " + r.ns
	case len(r.target.args) > 0:
		return fmt.Sprintf("on %s in namespace %s", strings.Join(r.target.args, "/"), r.ns)
	default:
		return "in namespace " + r.ns
	}
}

// elsewhere says where else a window could be.
func (r *responder) elsewhere(records *windows.Records) string {
	if records.Partial {
		return "Someone with more rights may have one in the namespace of Argo CD or Flux, where you may not look."
	}
	return "To look everywhere: " + r.gitonly("", "status", "-A")
}

// whichOne lists choices as commands to paste.
func (r *responder) whichOne(why string, records *windows.Records, choices []choice, flags []string) error {
	var message strings.Builder
	message.WriteString(why + ". Run the one that you mean:")
	for _, c := range choices {
		command := r.exactly(records, c.window, r.verb, flags...)
		if !c.isTarget && (r.verb == "revert" || r.verb == "patch") {
			named := r.target.args
			if r.target.app != "" {
				named = []string{"--app", r.target.app}
			}
			command = r.gitonly(r.ns, r.verb, slices.Concat(named, []string{"--window", c.window.Name}, flags)...)
		}
		opening := c.window.Opening()
		about := fmt.Sprintf("%s, %s, by %s: %s", subjectOf(c.window), standing(c.window, records.Now), opening.By, plain.Shorten(opening.Reason, 80))
		fmt.Fprintf(&message, "\n\n  # %s\n  %s", plain.Line(about), command)
	}
	return errors.New(message.String())
}

func whichApp(app annotation.App, commands []string) error {
	return fmt.Errorf("several apps are called %s. Run the one that you mean:\n  %s", app.Name, strings.Join(commands, "\n  "))
}

// about writes a command about a window's target.
func (r *responder) about(window *windows.Window, verb string, flags ...string) string {
	switch target := window.Spec.Target; {
	case window.Spec.Scope == v1alpha1.ScopeNamespace:
		return r.gitonly(target.HomeNamespace(), verb, append([]string{"--whole-namespace"}, flags...)...)
	case window.OnConfigMap() || window.Spec.Pause != nil:
		return r.aboutApp(window, verb, flags...)
	default:
		return r.gitonly(target.Namespace, verb, append([]string{windows.TypeAndName(target)}, flags...)...)
	}
}

// aboutApp writes a command about the owner of a window on an app.
func (r *responder) aboutApp(window *windows.Window, verb string, flags ...string) string {
	return r.gitonly(window.Spec.Target.Namespace, verb, append([]string{"--app", annotation.AppOf(*window.Spec.Owner).String()}, flags...)...)
}

// exactly writes a command that means this window and no other.
func (r *responder) exactly(records *windows.Records, window *windows.Window, verb string, flags ...string) string {
	takesChanges := verb == "revert" || verb == "patch"
	hasRival := slices.ContainsFunc(records.Windows, func(other *windows.Window) bool {
		changedIt := slices.ContainsFunc(windows.Outstanding(other), func(change *v1alpha1.Change) bool {
			return windows.SameName(change.Object, window.Spec.Target) || window.Spec.Scope == v1alpha1.ScopeOwner && window.Covers(change.Object, change.Owner)
		})
		return other != window && (takesChanges && changedIt || haveOneSubject(other, window) && (takesChanges || other.OpenAt(records.Now)))
	})
	if hasRival {
		flags = append([]string{"--window", window.Name}, flags...)
	}
	return r.about(window, verb, flags...)
}

// haveOneSubject reports whether two windows are on the same object, app or namespace, wherever each is kept.
func haveOneSubject(a, b *windows.Window) bool {
	switch {
	case a.Spec.Scope != b.Spec.Scope:
		return false
	case a.Spec.Scope == v1alpha1.ScopeNamespace:
		return a.Spec.Target.HomeNamespace() == b.Spec.Target.HomeNamespace()
	case a.Spec.Scope == v1alpha1.ScopeOwner:
		return a.Spec.Owner != nil && annotation.AppOf(*a.Spec.Owner).Is(b.Spec.Owner)
	default:
		return windows.SameName(a.Spec.Target, b.Spec.Target)
	}
}
