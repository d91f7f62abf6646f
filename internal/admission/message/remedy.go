package message

import (
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

func (c Case) ownership() string {
	switch c.Management.Relation {
	case ownership.Root:
		return fmt.Sprintf("%s was applied by hand, and says what %s deploys.", c.Object, c.Management.Owner.Engine)
	case ownership.Container:
		if c.Management.Unchecked != "" {
			return fmt.Sprintf("%s may hold objects that Argo CD or Flux manages. %s", c.Object, c.Management.Unchecked)
		}
		return fmt.Sprintf("%s holds objects managed by %s.", c.Object, c.owner())
	default:
		return fmt.Sprintf("%s is managed by %s.", c.Object, c.owner())
	}
}

// owner also says where that is, unless it is here.
func (c Case) owner() string {
	switch management := c.Management; {
	case management.Silence != "":
		return fmt.Sprintf("%s, on the hub %s, whose link %s", management.Owner, management.Hub, management.Silence)
	case management.Hub != "":
		return fmt.Sprintf("%s, on the hub %s", management.Owner, management.Hub)
	case management.Owner.Name == "":
		return fmt.Sprintf("%s, which may be on a hub with no link", management.Owner)
	default:
		return management.Owner.String()
	}
}

func (c Case) whereToChange() []string {
	const most = 3
	sources := c.Management.Sources
	if c.Management.Unchecked != "" {
		return []string{
			"To look with your own rights: kubectl gitonly explain " + typeAndName(c.Object),
			"If nothing in it is from Git: kubectl annotate --overwrite " + typeAndName(c.Object) + " " + v1alpha1.AnnotationDisposable + "=true",
		}
	}
	if len(sources) == 0 && len(c.Deploys) > 0 && c.Management.Kind.Generator {
		return []string{fmt.Sprintf("Change it in that %s. This %s deploys %s", c.Management.Owner.Kind, c.Object.Kind, c.Deploys[0])}
	}
	if len(sources) == 0 {
		return []string{fmt.Sprintf("Change it in Git, in the source of that %s.", c.Management.Owner.Kind)}
	}
	lines := []string{"Change it in Git: " + sources[0].String()}
	for _, source := range sources[1:min(len(sources), most)] {
		lines = append(lines, "  or: "+source.String())
	}
	return lines
}

func (c Case) wayOut() []string {
	window := c.Facts.Window
	switch {
	case slices.Contains(c.Decision.Objections, policy.Rule(v1alpha1.ClassMark)):
		if sent, meant := c.misspeltAnnotation(); meant != "" {
			return []string{fmt.Sprintf("gitonly does not read %s. Use the annotation %s, spelled so.", sent, meant)}
		}
		return []string{"Marks of ownership and exemption cannot be changed by hand, even under break-glass."}
	case window.Action != "" || window.Problem != "":
		return nil // The first line has said what is wrong.
	case c.Facts.Actor.UI && c.Window != nil:
		return []string{c.openWindow(), c.uiCannotBreakGlass()}
	case c.Facts.Actor.UI:
		return []string{c.uiCannotBreakGlass(), "Emergency: " + BreakGlassCommand(c.Object)}
	case c.Window != nil:
		return []string{c.openWindow(), fmt.Sprintf("You cannot use it: %s.", c.lacks(v1alpha1.VerbUse)), c.whomToAsk()}
	default:
		return []string{"Emergency: " + BreakGlassCommand(c.Object)}
	}
}

// misspeltAnnotation finds a key that was meant to ask something of a window: in another case, with other separators, or as a label.
func (c Case) misspeltAnnotation() (sent fields.Path, meant string) {
	letters := strings.NewReplacer("-", "", "_", "", ".", "").Replace
	for _, change := range c.Changes {
		key, _ := change.Path.MetadataKey()
		for _, known := range []string{
			v1alpha1.AnnotationBreakGlass, v1alpha1.AnnotationBreakGlassReason, v1alpha1.AnnotationBreakGlassTicket, v1alpha1.AnnotationBreakGlassOptions,
		} {
			if change.New != nil && strings.EqualFold(letters(key), letters(known)) {
				return change.Path, known
			}
		}
	}
	return nil, ""
}

func (c Case) uiCannotBreakGlass() string {
	return "Break-glass does not work through this UI, which hides who is acting. Use kubectl, or open the window with kubectl gitonly break-glass --allow-ui."
}

func (c Case) lacks(verb string) string {
	where := "cluster-wide"
	if namespace := c.Object.HomeNamespace(); namespace != "" {
		where = "in the namespace " + namespace
	}
	return fmt.Sprintf("%s lacks the verb %s on %s.%s %s", c.Facts.Actor.Name, verb, v1alpha1.ResourceBreakGlasses, v1alpha1.Group, where)
}

// whomToAsk is for someone who may not break glass. It has no command, since they could run none.
func (c Case) whomToAsk() string {
	where := "with a ClusterRoleBinding"
	if namespace := c.Object.HomeNamespace(); namespace != "" {
		where = "in the namespace " + namespace
	}
	responder := "a responder"
	if c.Window != nil {
		responder = c.latestGrant().By
	}
	return fmt.Sprintf("Ask %s to make the change, or an admin to give you the ClusterRole gitonly-responder %s.", responder, where)
}

func (c Case) latestGrant() v1alpha1.Grant { return c.Window.Spec.Grants[len(c.Window.Spec.Grants)-1] }

// openWindow reads like "alice's window is open until 2026-03-01T02:30:00Z, for: INC-7".
func (c Case) openWindow() string {
	grant := c.latestGrant()
	return fmt.Sprintf("%s's window is open until %s, for: %s", grant.By, timetext.Format(c.Window.EndsAt()), plain.Shorten(credential.Redact(grant.Reason), 100))
}

// sharedWindow tells a second responder whose window their change falls under, and so when it ends.
func (c Case) sharedWindow() []string {
	if !c.Decision.UnderWindow || c.Window == nil || c.Facts.Window.Action != "" ||
		slices.ContainsFunc(c.Window.Spec.Grants, func(grant v1alpha1.Grant) bool { return grant.By == c.Facts.Actor.Name }) {
		return nil
	}
	return []string{"this change goes into someone else's window, and ends with it: " + c.openWindow()}
}

// failingSync matters because Git may have the change already, and because a commit will not arrive until the sync is mended.
func (c Case) failingSync() []string {
	if c.Management.Failure == "" {
		return nil
	}
	return []string{fmt.Sprintf("That %s is failing to sync (%s), so what Git has may not have been applied. Its status has the cause.",
		c.Management.Owner.Kind, c.Management.Failure)}
}

// whyAPerson is for an admin who finds a pod's write denied.
func (c Case) whyAPerson() []string {
	if c.Facts.Actor.StartedBy != string(actor.ByHand) {
		return nil
	}
	return []string{"This pod counts as a person, since neither Git nor an operator started it. Automation belongs in the chart's value identities.controllers."}
}

// BreakGlassCommand opens a window on an object when it is pasted into a shell.
func BreakGlassCommand(object v1alpha1.ObjectRef) string {
	command := "kubectl"
	if object.Namespace != "" {
		command += " -n " + plain.ShellWord(object.Namespace)
	}
	return command + " annotate --overwrite " + typeAndName(object) + " " +
		v1alpha1.AnnotationBreakGlass + "=30m " + v1alpha1.AnnotationBreakGlassReason + "='" + annotation.Placeholder + "'"
}

// typeAndName names an object as one word of a kubectl command.
func typeAndName(object v1alpha1.ObjectRef) string {
	// Two groups may have a kind of the same name, and kubectl prefers these.
	resource := strings.ToLower(object.Kind)
	if object.Group != "" && object.Group != "apps" && object.Group != "batch" {
		resource = object.Resource + "." + object.Group
	}
	return plain.ShellWord(resource + "/" + object.Name)
}
