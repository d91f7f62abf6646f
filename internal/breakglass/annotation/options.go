package annotation

import (
	"errors"
	"fmt"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/plain"
)

const longestOptions = 1000

// Options say what a window covers and allows, beyond the object that carries it. The annotation
// gitonly.dev/break-glass-options lists them, separated by commas.
type Options struct {
	// App and WholeNamespace are for a window on a ConfigMap that stands for more of its namespace.
	App            App
	WholeNamespace bool
	AllowUI        bool
	Pause          bool
	// Rollback brings a paused app to the revision RollbackTo or, if that is empty, to the one before.
	Rollback   bool
	RollbackTo string
	// DeleteData lets a rollback delete objects that hold data, and Rehearse has the engine only say what it would do.
	DeleteData, Rehearse bool
}

// App names an owner. An empty Kind or Namespace matches any.
type App struct{ Kind, Namespace, Name string }

// AppOf names one owner and no other.
func AppOf(owner v1alpha1.OwnerRef) App {
	return App{Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
}

// ParseApp reads NAME or NAMESPACE/NAME, either of which may follow KIND and a colon.
func ParseApp(text string) (App, bool) {
	var app App
	if kind, rest, hasKind := strings.Cut(text, ":"); hasKind {
		app.Kind, text = strings.ToLower(kind), rest
	}
	namespace, name, qualified := strings.Cut(text, "/")
	if !qualified {
		app.Name = text
		return app, text != ""
	}
	app.Namespace, app.Name = namespace, name
	return app, namespace != "" && name != "" && !strings.Contains(name, "/")
}

// String is what ParseApp reads.
func (a App) String() string {
	text := strings.TrimPrefix(a.Namespace+"/"+a.Name, "/")
	return strings.TrimPrefix(strings.ToLower(a.Kind)+":"+text, ":")
}

// Is reports whether an owner, which may be nil, has this name. The marks of one on a hub may not say its namespace.
func (a App) Is(owner *v1alpha1.OwnerRef) bool {
	return owner != nil && owner.Name == a.Name && (a.Namespace == "" || owner.Namespace == "" || a.Namespace == owner.Namespace) &&
		(a.Kind == "" || strings.EqualFold(a.Kind, owner.Kind))
}

// ParseOptions reads the annotation. It may be empty.
func ParseOptions(text string) (options Options, err error) {
	if len(text) > longestOptions {
		return options, fmt.Errorf("it is longer than %d bytes", longestOptions)
	}
	for word := range strings.SplitSeq(text, ",") {
		name, value, hasValue := strings.Cut(word, "=")
		name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
		valid := !hasValue
		switch name {
		case "":
		case "app":
			options.App, valid = ParseApp(value)
		case "rollback":
			options.Rollback, options.RollbackTo, valid = true, value, !hasValue || value != ""
		case "whole-namespace":
			options.WholeNamespace = true
		case "allow-ui":
			options.AllowUI = true
		case "pause":
			options.Pause = true
		case "delete-data":
			options.DeleteData = true
		case "rehearse":
			options.Rehearse = true
		default:
			valid = false
		}
		if !valid {
			return options, fmt.Errorf("%q is not one of app=NAME, whole-namespace, allow-ui, pause, rollback, rollback=REVISION, delete-data and rehearse",
				plain.Shorten(strings.TrimSpace(word), 60))
		}
	}
	switch {
	case options.WholeNamespace && options.App.Name != "":
		return options, errors.New("give app or whole-namespace, not both")
	case options.Rollback && !options.Pause:
		return options, errors.New("rollback needs pause")
	case (options.DeleteData || options.Rehearse) && !options.Rollback:
		return options, errors.New("delete-data and rehearse need rollback")
	default:
		return options, nil
	}
}

// String is the annotation's value.
func (o Options) String() string {
	var words []string
	for _, option := range []struct {
		set  bool
		word string
	}{
		{o.App.Name != "", "app=" + o.App.String()}, {o.WholeNamespace, "whole-namespace"}, {o.AllowUI, "allow-ui"}, {o.Pause, "pause"},
		{o.Rollback, strings.TrimSuffix("rollback="+o.RollbackTo, "=")}, {o.DeleteData, "delete-data"}, {o.Rehearse, "rehearse"},
	} {
		if option.set {
			words = append(words, option.word)
		}
	}
	return strings.Join(words, ",")
}

// Widens reports whether the window is to cover more than the ConfigMap that carries it.
func (o Options) Widens() bool { return o.WholeNamespace || o.App.Name != "" }

// SameRollback reports whether both ask for a rollback, and for the same one.
func (o Options) SameRollback(other Options) bool {
	return o.Rollback && other.Rollback && o.RollbackTo == other.RollbackTo && o.DeleteData == other.DeleteData && o.Rehearse == other.Rehearse
}

// withoutPowers keeps only what says which objects are covered.
func withoutPowers(text string) string {
	options, err := ParseOptions(text)
	if err != nil || !options.AllowUI && !options.Pause {
		return text
	}
	return Options{App: options.App, WholeNamespace: options.WholeNamespace}.String()
}
