// Package targets finds the objects and windows that a command line names, and writes commands that name them again.
package targets

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/slice"
)

// Target is what a command line names, in a session.
type Target struct {
	*session.Session
	// Verb is repeated in advice.
	Verb string

	Args                          []string
	App, Selector, WindowName     string
	WholeNamespace, AllNamespaces bool
	// All means every window that fits, where otherwise one must be chosen.
	All bool
	// TakesSeveral is set for a verb that takes more than one object, and a selector.
	TakesSeveral bool
}

// Usage is the ways to name a target.
const Usage = "TYPE/NAME | --app NAME | --whole-namespace"

// Count is the number of ways in which the command line names something.
func (t *Target) Count() int {
	return len(slice.Where([]bool{len(t.Args) > 0 || t.Selector != "", t.App != "", t.WholeNamespace}, func(given bool) bool { return given }))
}

// NamedApp has no name if --app was not given.
func (t *Target) NamedApp() annotation.App {
	app, _ := annotation.ParseApp(t.App) // Check has refused a bad one.
	return app
}

// Words names the same target in a command to paste.
func (t *Target) Words() []string {
	return slices.Concat(t.Args, session.FlagWords("--app", t.App, "--window", t.WindowName), session.Switch("--whole-namespace", t.WholeNamespace))
}

// Check needs no cluster.
func (t *Target) Check() error {
	_, isApp := annotation.ParseApp(t.App)
	switch {
	case t.Selector != "" && (t.Count() > 1 || len(t.Args) > 1 || slices.ContainsFunc(t.Args, hasType)):
		return errors.New("-l goes with types alone, as in deployment,configmap -l tier=web, or with nothing")
	case t.Selector != "":
		return nil
	case t.hasStrayWord():
		return fmt.Errorf("%q is one word too many. Name one thing (%s), and put quotes around a --reason or --for that has spaces", t.Args[len(t.Args)-1], Usage)
	case t.Count() > 1:
		return errors.New("give --app or --whole-namespace, not both")
	case len(t.Args) == 1 && !strings.Contains(t.Args[0], "/"):
		return fmt.Errorf("say what %q is, as in deployment/%[1]s or --app %[1]s", t.Args[0])
	case t.App != "" && (!isApp || strings.Contains(t.App, ",")):
		return fmt.Errorf("--app takes NAME or NAMESPACE/NAME, such as argocd/shop, not %q", t.App)
	default:
		return nil
	}
}

func hasType(argument string) bool { return strings.Contains(argument, "/") }

// hasStrayWord recognises the rest of a reason that was typed without quotes.
func (t *Target) hasStrayWord() bool {
	switch {
	case len(t.Args) == 0:
		return false
	case t.Count() > 1:
		return true
	case !t.TakesSeveral:
		return len(t.Args) > 2 || len(t.Args) == 2 && hasType(t.Args[0])
	default:
		return hasType(t.Args[0]) && !hasType(t.Args[len(t.Args)-1])
	}
}
