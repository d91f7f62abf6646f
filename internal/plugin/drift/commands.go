package drift

import (
	"cmp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
)

// Action is a way to settle a finding.
type Action string

// The actions.
const (
	Adopt   Action = "adopt"
	Discard Action = "discard"
	// Keep says that the object is meant to be made by hand.
	Keep Action = "keep"
)

// Command settles a finding when it is pasted.
type Command struct {
	Action  Action `json:"action"`
	Command string `json:"command"`
}

// mostAppsOffered keeps a namespace with many apps from getting a command for each.
const mostAppsOffered = 3

func (s *scan) commandsFor(f Finding) []Command {
	commands := []Command{}
	namespace, name := f.Object.Namespace, f.Object.TypeAndName()
	if f.WhyNotAdopted() == "" {
		for _, flags := range s.adoptFlags(f) {
			words := slices.Concat([]string{name}, flags, s.gitFlags(f))
			commands = append(commands, Command{Adopt, s.Gitonly(namespace, "adopt", words...)})
		}
	}
	if f.WhyNotDiscarded() == "" {
		hasData := slices.ContainsFunc(f.Doomed(), func(object v1alpha1.ObjectRef) bool { return f.HoldsData(object, nil) }) ||
			slices.ContainsFunc(f.Fields, func(field Field) bool { return field.IsData })
		commands = append(commands, Command{Discard, s.Gitonly(namespace, "discard", append([]string{name}, session.Switch("--delete-data", hasData)...)...)})
	}
	if f.Type == HandMade || f.Type == Orphan || f.Type == Release {
		// Helm deletes old revisions, and would take the annotation with them.
		lasting := f.Object
		if f.Type == Release && len(f.Release.Objects) > 0 {
			lasting = f.Release.Objects[0]
		}
		reason := v1alpha1.AnnotationUnmanaged + "=" + annotation.Placeholder
		commands = append(commands, Command{Keep, s.Kubectl(lasting.Namespace, "annotate", "--overwrite", lasting.TypeAndName(), reason)})
	}
	return commands
}

// gitFlags take a finding as far as the cluster shows the way. Given the repository, adopt finds the file of a managed
// object, but nothing says in which folder a new one belongs, so that one's manifest is only printed.
func (s *scan) gitFlags(f Finding) []string {
	push := []string{"--push", "--reason", annotation.Placeholder}
	isKnown := func(app App) bool { return s.known.Owners.Get(app.Owner) != nil }
	switch {
	case f.Type == Fields && !f.OwnerUnread, slices.ContainsFunc(f.Apps, isKnown), s.guardKnowsMore():
		return push
	case f.Type == Fields:
		return append([]string{"--repo", "URL"}, push...)
	default:
		return nil
	}
}

// guardKnowsMore is true if there is a guard to ask about the apps that the user may not read.
func (s *scan) guardKnowsMore() bool {
	return s.hasGuard && slices.ContainsFunc(s.list.Unread, func(unread handmade.Unread) bool {
		_, group, _ := strings.Cut(unread.Resource, ".")
		return engines.IsOwner(v1alpha1.ObjectRef{Group: group, Kind: unread.Kind})
	})
}

// adoptFlags has, for each command to offer, the flags that say what to adopt and into which app.
func (s *scan) adoptFlags(f Finding) (choices [][]string) {
	if f.Type == Fields {
		var secret []string
		for _, field := range slice.Where(f.Fields, Field.isCredential) {
			secret = append(secret, "--without", f.Object.TypeAndName()+":"+field.Path)
		}
		return [][]string{secret}
	}
	if len(f.Apps) == 1 {
		return [][]string{nil}
	}
	offered := f.Apps
	if len(s.Apps) > 0 {
		offered = slice.Where(f.Apps, s.isNamedApp)
	}
	if len(offered) > mostAppsOffered {
		return [][]string{{"--app", "APP"}}
	}
	for _, app := range offered {
		choices = append(choices, []string{"--app", f.NameOf(app)})
	}
	slices.SortFunc(choices, func(a, b []string) int { return cmp.Compare(a[1], b[1]) })
	return choices
}

// NameOf is the shortest value of --app that tells one of the finding's apps from the others.
func (f Finding) NameOf(app App) string {
	if slices.ContainsFunc(f.Apps, func(other App) bool { return other.Owner != app.Owner && other.Owner.Name == app.Owner.Name }) {
		return annotation.AppOf(app.Owner).String()
	}
	return app.Owner.Name
}

func (f Field) isCredential() bool { return credential.In(f.Edit.Path.String(), f.Edit.After) }

// WhyNotAdopted is empty unless it is plain from the finding that Git has no place for it.
func (f Finding) WhyNotAdopted() string {
	switch kind := f.Object.Group + "/" + f.Object.Kind; {
	case f.Type == Release:
		return "a Helm release comes to Git as an app with its chart and values, which gitonly does not write"
	case f.Type == Revision:
		return "a revision's values are never read; adopt the fields that it changed, or copy the values from helm get values"
	case f.IsOnRoot():
		return "it was applied by hand, so Git has no place for this"
	case f.Owner != nil && f.Owner.Name == "":
		return "it has no mark, so only a hub's link could tell which app has it"
	case f.Object.IsSecret():
		return "a Secret's values are never written to Git"
	case f.Type == Fields && !slices.ContainsFunc(f.Fields, func(field Field) bool { return !field.isCredential() }):
		return "it holds a password or token, which is never written to Git; put that in a Secret"
	case f.Type == Fields:
		return ""
	case kind == "/Pod" || kind == "batch/Job":
		return "it runs once, and from Git it would run again and again"
	case len(f.Apps) == 0:
		return "no app was found for it to belong to"
	default:
		return ""
	}
}

// WhyNotDiscarded is empty if the finding can be taken out of the cluster.
func (f Finding) WhyNotDiscarded() string {
	switch {
	case f.HoldsManaged:
		return "deleting it would delete objects that an engine manages"
	case f.Type == Release && f.Release.Revision == 0:
		return "its revisions cannot be read from here; someone who may read the Secrets in namespace " + f.Release.Namespace + " can discard it"
	case f.Type == Revision && f.Owner == nil:
		return "its owner is not in this cluster, or cannot be read; the engine puts Git's release back when it next reconciles"
	default:
		return ""
	}
}

// Doomed are the objects that discarding the finding deletes.
func (f Finding) Doomed() []v1alpha1.ObjectRef {
	switch {
	case f.Type == Fields, f.Type == Revision && (f.Owner == nil || KeepsRevisions(*f.Owner)):
		return nil
	case f.Release != nil:
		return slices.Concat(f.Release.Objects, f.Release.Revisions)
	default:
		return []v1alpha1.ObjectRef{f.Object}
	}
}

// HoldsData reports whether deleting one of the Doomed destroys data. A Secret that was made by hand may be the only copy
// of a key. The content may be nil.
func (f Finding) HoldsData(object v1alpha1.ObjectRef, content *fields.Object) bool {
	isRevision := f.Release != nil && slices.Contains(f.Release.Revisions, object)
	return !isRevision && (object.IsSecret() || rollback.HoldsData(object, content))
}
