// Package message words a decision for the person at the keyboard.
package message

import (
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Case is a decision and what it was about.
type Case struct {
	Facts    *policy.Input
	Decision policy.Decision
	Object   v1alpha1.ObjectRef
	// Management is nil for an unmanaged Namespace, and in a create.
	Management *ownership.Management
	// Changes are those of Facts, with their whole values.
	Changes []classify.Change
	// Window is the open one that covers the object, or nil.
	Window *v1alpha1.BreakGlass
	// Deploys are the sources of the object itself, if it is an owner.
	Deploys []v1alpha1.Source
	// LooksLikeEngine is set if the writer may be an engine that the guard has not been told of.
	LooksLikeEngine bool
	// Release has a name if the write removes that Helm release, or creates a revision of it.
	Release gitops.Release
	// Embedded has a field if the owner's own manifest declares the object.
	Embedded Embedded
	// OwnerKindAbsent is set if the cluster has no CRD for the owner, whose engine is then in another cluster, or has been removed.
	OwnerKindAbsent bool
}

// Denial says what was refused, who owns it, where to change it, and what to do in an emergency.
func (c Case) Denial() []string {
	var lines []string
	for _, rule := range c.Decision.Objections {
		lines = append(lines, c.objection(rule)...)
	}
	switch refused := c.Fields(c.Decision.Objections); {
	case len(refused) == 0:
	case c.Release.Name != "":
		lines = append(lines, c.refusedUninstall()...)
	default:
		lines = append(lines, c.ownership())
		lines = append(lines, listFields(refused)...)
		lines = append(lines, c.whereDeclared()...)
		lines = append(lines, c.failingSync()...)
		lines = append(lines, c.whyAPerson()...)
		lines = append(lines, c.mayBeEngine()...)
		lines = append(lines, c.wayOut()...)
		lines = append(lines, c.retiredEngine()...)
		lines = append(lines, c.proposal()...)
	}
	return asText(lines)
}

// retiredEngine is for an admin who tidies up after an engine. The guard cannot tell one that is gone from one in another cluster.
func (c Case) retiredEngine() []string {
	if !c.OwnerKindAbsent || !slices.Contains(c.Decision.Objections, policy.Rule(v1alpha1.ClassMark)) {
		return nil
	}
	return []string{fmt.Sprintf("If %s has been removed for good, a member of the emergency group can take its marks off. "+
		`See "Retiring an engine" in gitonly's docs.`, c.Management.Owner.Engine)}
}

func (c Case) mayBeEngine() []string {
	if !c.LooksLikeEngine {
		return nil
	}
	return []string{fmt.Sprintf("If %s is a GitOps engine, add it to the chart's value identities.engines.", c.Facts.Actor.Name)}
}

// Warnings are for a write that goes through. There is one line in each, as kubectl prints them.
func (c Case) Warnings() []string {
	var lines []string
	switch {
	case c.Decision.Mode == config.ModeAudit || c.Decision.Verdict == v1alpha1.VerdictEmergency:
		// A responder must still learn that no window opened.
		if len(c.Decision.Objections) > 0 && c.Facts.Window.Action != "" {
			lines = c.Denial()
		}
		if c.Decision.Verdict == v1alpha1.VerdictEmergency {
			lines = append(lines, "allowed as a member of the emergency group, and recorded; no window holds this change")
		}
	case len(c.Decision.Objections) > 0:
		lines = c.Denial()
		lines[0] = "gitonly would deny this: " + lines[0]
	default:
		lines = slices.Concat(c.excuse(), c.sharedWindow())
		for _, rule := range c.Decision.Concerns {
			lines = append(lines, c.concern(rule)...)
		}
	}
	return asText(lines)
}

// Reason is one line for the record.
func (c Case) Reason() string {
	var reasons []string
	if c.Decision.Excused {
		reasons = append(reasons, "allowed by policy: "+strings.Join(c.Decision.Custom.Allow, "; "))
	}
	for _, rule := range c.Rules() {
		switch rule {
		case policy.CustomPolicy:
			reasons = slices.Concat(reasons, c.Decision.Custom.Deny, c.Decision.Custom.Warn)
		case policy.PolicyFailed:
			reasons = append(reasons, "a policy failed: "+c.Decision.Custom.Failure)
		case policy.WindowProblem:
			reasons = append(reasons, c.Facts.Window.Problem)
		case policy.Rule(v1alpha1.ClassDeclared):
			reasons = append(reasons, c.reasonForDeclared())
		case policy.Create, policy.Rule(v1alpha1.ClassAdded):
			if c.Facts.Creation != nil {
				reasons = append(reasons, c.reasonForCreation())
				continue
			}
			fallthrough
		default:
			reasons = append(reasons, reasonFor[rule])
		}
	}
	if c.Facts.Actor.StartedBy == string(actor.Unreadable) && c.Facts.Actor.Kind == string(actor.Controller) {
		reasons = append(reasons, "the writer's pod could not be read, so it may be a person's")
	}
	for _, setting := range c.settings() {
		reasons = append(reasons, fmt.Sprintf("sets %s from %q to %q", setting.label, setting.From, setting.To))
	}
	return plain.Shorten(plain.Line(credential.Redact(strings.Join(reasons, "; "))), 500)
}

func (c Case) reasonForDeclared() string {
	switch {
	case c.Release.Name != "":
		return "uninstalls " + c.Release.String()
	case c.Management != nil && c.Management.Unchecked != "":
		return "may delete what Git declares"
	case c.Facts.Operation == "DELETE":
		return "deletes what Git declares"
	default:
		return "changes what Git declares"
	}
}

var reasonFor = map[policy.Rule]string{
	"mark":                  "changes a mark of ownership or exemption",
	"added":                 "adds what Git does not have",
	"note":                  "a hand change that is not in Git",
	policy.Orphan:           "the object is no longer in Git",
	policy.WindowUI:         "windows do not serve a UI",
	policy.WindowPermission: "no permission to break glass",
	policy.ModePermission:   "no permission to configure the namespace",
	policy.ModeInvalid:      "not a value of that label",
}

// Rules are why the write is on record.
func (c Case) Rules() []policy.Rule {
	switch c.Decision.Verdict {
	case v1alpha1.VerdictWarned:
		return c.Decision.Concerns
	case v1alpha1.VerdictDenied, v1alpha1.VerdictWouldDeny:
		return c.Decision.Objections
	default:
		return slice.Without(alterations, func(class policy.Rule) bool { return len(c.changes(class)) == 0 })
	}
}

func (c Case) objection(rule policy.Rule) []string {
	switch rule {
	case policy.WindowUI:
		return []string{c.uiCannotBreakGlass()}
	case policy.WindowPermission:
		return []string{fmt.Sprintf("No window was opened: %s.", c.lacks(v1alpha1.VerbUse)), c.whomToAsk()}
	case policy.WindowProblem:
		if c.Facts.Window.Action == "" {
			return []string{"The window cannot be used: " + c.Facts.Window.Problem + "."}
		}
		// A command that follows the problem gets a line of its own, with no full stop to spoil a paste.
		problem, command, _ := strings.Cut(c.Facts.Window.Problem, "\n")
		return slices.DeleteFunc([]string{fmt.Sprintf("Cannot %s the window: %s.", c.Facts.Window.Action, problem), command}, func(line string) bool { return line == "" })
	case policy.ModePermission, policy.ModeInvalid:
		return c.refusedSettings()
	case policy.Create:
		return c.refusedCreation()
	case policy.CustomPolicy:
		return byPolicy(c.Decision.Custom.Deny)
	case policy.PolicyFailed:
		return []string{c.policyFailure()}
	default:
		return nil
	}
}

func (c Case) concern(rule policy.Rule) []string {
	switch rule {
	case policy.CustomPolicy:
		return byPolicy(c.Decision.Custom.Warn)
	case policy.PolicyFailed:
		return []string{c.policyFailure()}
	case policy.Create:
		return append([]string{c.notFromGit()}, c.proposalOfCreation()...)
	case policy.Orphan:
		return []string{fmt.Sprintf("%s is marked by %s, which no longer has it in Git.", c.Object, c.Management.Owner)}
	default:
		changed := c.Fields([]policy.Rule{rule})
		what := strings.TrimSpace(listFields(changed)[0])
		if len(changed) > 1 {
			what += fmt.Sprintf(", and %d more", len(changed)-1)
		}
		return append([]string{c.ownership() + " This change is not in Git: " + what}, c.whatFollows(v1alpha1.Class(rule))...)
	}
}

// excuse tells a writer that a policy let the write through, and that nothing holds it.
func (c Case) excuse() []string {
	if !c.Decision.Excused {
		return nil
	}
	allowed := "Allowed by cluster policy: " + plain.Shorten(strings.Join(c.Decision.Custom.Allow, "; "), 300)
	if c.Management == nil || c.Management.Unchecked != "" {
		return []string{allowed + ". It is recorded."}
	}
	return []string{fmt.Sprintf("%s. It is recorded but not held, so %s may undo it.", allowed, c.Management.Owner.Engine)}
}

func byPolicy(messages []string) []string {
	const most = 5
	var lines []string
	for _, message := range messages[:min(len(messages), most)] {
		lines = append(lines, "Cluster policy: "+plain.Shorten(message, 300))
	}
	return lines
}

func (c Case) policyFailure() string {
	return "A cluster policy could not be evaluated: " + c.Decision.Custom.Failure
}

func asText(lines []string) []string {
	for i, line := range lines {
		lines[i] = plain.Line(line)
	}
	return lines
}
