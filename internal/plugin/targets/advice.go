package targets

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Where says what the command line is about.
func (t *Target) Where() string {
	switch {
	case t.WindowName != "":
		return fmt.Sprintf("by the name %s", t.WindowName)
	case t.App != "":
		return "on the app " + t.App
	case t.WholeNamespace:
		return "on the whole namespace " + t.Namespace
	case len(t.Args) > 0:
		return fmt.Sprintf("on %s in namespace %s", strings.Join(t.Args, "/"), t.Namespace)
	default:
		return "in namespace " + t.Namespace
	}
}

// Elsewhere says where else a window could be.
func (t *Target) Elsewhere(records *windows.Records) string {
	if records.Partial {
		return "Someone with more rights may have one in the namespace of Argo CD or Flux, where you may not look."
	}
	return "To look everywhere: " + t.Gitonly("", "status", "-A")
}

// WhichOne lists choices as commands to paste.
func (t *Target) WhichOne(why string, records *windows.Records, choices []Choice, flags []string) error {
	var message strings.Builder
	message.WriteString(why + ". Run the one that you mean:")
	for _, c := range choices {
		command := t.Exactly(records, c.Window, t.Verb, flags...)
		if !c.IsTarget && actsOnChanges(t.Verb) {
			named := t.Args
			if t.App != "" {
				named = []string{"--app", t.App}
			}
			command = t.Gitonly(t.Namespace, t.Verb, slices.Concat(named, []string{"--window", c.Window.Name}, flags)...)
		}
		opening := c.Window.Opening()
		about := fmt.Sprintf("%s, %s, by %s: %s", windows.SubjectOf(c.Window), windows.StateOf(c.Window, records.Now), opening.By, plain.Shorten(opening.Reason, 80))
		fmt.Fprintf(&message, "\n\n  # %s\n  %s", plain.Line(about), command)
	}
	return errors.New(message.String())
}

// WhichApp lists a command for each app of a name.
func WhichApp(app annotation.App, commands []string) error {
	return fmt.Errorf("several apps are called %s. Run the one that you mean:\n  %s", app.Name, strings.Join(commands, "\n  "))
}

// About writes a command about a window's target.
func (t *Target) About(window *windows.Window, verb string, flags ...string) string {
	switch target := window.Spec.Target; {
	case window.Spec.Scope == v1alpha1.ScopeNamespace:
		return t.Gitonly(target.HomeNamespace(), verb, append([]string{"--whole-namespace"}, flags...)...)
	case window.OnConfigMap() || window.Spec.Pause != nil:
		return t.AboutApp(window, verb, flags...)
	default:
		return t.Gitonly(target.Namespace, verb, append([]string{target.TypeAndName()}, flags...)...)
	}
}

// AboutApp writes a command about the owner of a window on an app.
func (t *Target) AboutApp(window *windows.Window, verb string, flags ...string) string {
	return t.Gitonly(window.Spec.Target.Namespace, verb, append([]string{"--app", annotation.AppOf(*window.Spec.Owner).String()}, flags...)...)
}

// Exactly writes a command that means this window and no other.
func (t *Target) Exactly(records *windows.Records, window *windows.Window, verb string, flags ...string) string {
	takesChanges := actsOnChanges(verb)
	hasRival := slices.ContainsFunc(records.Windows, func(other *windows.Window) bool {
		changedIt := slices.ContainsFunc(windows.Outstanding(other), func(change *v1alpha1.Change) bool {
			return change.Object.SameName(window.Spec.Target) || window.Spec.Scope == v1alpha1.ScopeOwner && window.Covers(change.Object, change.Owner)
		})
		return other != window && (takesChanges && changedIt || haveOneSubject(other, window) && (takesChanges || other.OpenAt(records.Now)))
	})
	if hasRival {
		flags = append([]string{"--window", window.Name}, flags...)
	}
	return t.About(window, verb, flags...)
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
		return a.Spec.Target.SameName(b.Spec.Target)
	}
}

// actsOnChanges is true of the verbs that can take a part of a window.
func actsOnChanges(verb string) bool { return verb == "revert" || verb == "patch" }
