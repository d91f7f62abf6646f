package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/actor/pods"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
)

// podTemplates says where each kind that runs pods has their spec.
var podTemplates = map[schema.GroupKind][]string{
	{Kind: "Pod"}:                     {"spec"},
	{Group: "batch", Kind: "CronJob"}: {"spec", "jobTemplate", "spec", "template", "spec"},
}

// listPods finds what started the pods of each account that may scale or delete. CronJobs stand for pods that are yet to run.
func (g *gatherer) listPods(ctx context.Context) {
	g.handPods, g.otherPods = map[string][]string{}, map[string]bool{}
	for kind, specAt := range podTemplates {
		g.eachOf(ctx, kind, func(subject gitops.Subject) {
			account := gitops.Account(subject.Ref.Namespace, cmp.Or(subject.Old.Get(specAt...).Get("serviceAccountName").Text(), "default"))
			if !userNamed(account).IsOneOf(g.mayScaleOrDelete) || !g.goesByPod(account) {
				return
			}
			switch origin, _ := pods.OriginOf(ctx, g.live, subject); origin {
			case actor.ByHand:
				g.handPods[account] = append(g.handPods[account], subject.Ref.String())
			case actor.ByGit, actor.ByController:
				g.otherPods[account] = true
			case actor.Unreadable:
			}
		}, partPods)
	}
}

// goesByPod is true of a ServiceAccount that no identity names. The chart lets the guard's own pass.
func (s *Snapshot) goesByPod(account string) bool {
	if account == gitops.Account(s.guard.Namespace, s.guard.Name) {
		return false
	}
	user := userNamed(account)
	user.Extra = map[string][]string{actor.PodExtra: {"any"}}
	return s.directory.Identify(user, "", "").NeedsPod()
}

func allowsScaleOrDelete(rule rbacv1.PolicyRule) bool {
	has := func(verbs ...string) bool {
		return slices.ContainsFunc(verbs, func(verb string) bool { return slices.Contains(rule.Verbs, verb) })
	}
	scales := slices.ContainsFunc(rule.Resources, func(resource string) bool { return resource == "*" || strings.HasSuffix(resource, "/scale") })
	return has("*", "delete", "deletecollection") || scales && has("update", "patch")
}

// asIdentity writes a binding's subject as the value identities would.
func asIdentity(subject rbacv1.Subject, bindingNamespace string) string {
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		return gitops.Account(cmp.Or(subject.Namespace, bindingNamespace), subject.Name)
	case rbacv1.GroupKind:
		return "group:" + subject.Name
	default:
		return subject.Name
	}
}

// peopleInPods lists the ServiceAccounts that count as people because of their pod or their browser, though no identity says so.
func peopleInPods(_ context.Context, s *Snapshot) []Finding {
	why := map[string]string{}
	for i := range s.byControllers {
		decision, account := &s.byControllers[i].Spec, s.byControllers[i].Spec.User
		switch {
		case s.now.Sub(s.byControllers[i].Status.LastSeen.Time) > s.Since || !s.goesByPod(account):
		case fields.IsConsole(decision.FieldManager):
			why[account] = fmt.Sprintf("has edited %s with the field manager %s. That marks a person, so such edits are denied.", decision.Object, decision.FieldManager)
		case passedUnchecked(decision) && !s.otherPods[account] && why[account] == "":
			why[account] = fmt.Sprintf("has scaled or deleted %s from a pod that is gone. If that was a bare pod, or a Job made by hand, it is denied now.", decision.Object)
		}
	}
	for account, running := range s.handPods {
		slices.Sort(running)
		why[account] = fmt.Sprintf("runs in %s, which neither Git nor an operator made. Its scales and deletions count as a person's.", some(running))
	}

	var findings []Finding
	for _, account := range slices.Sorted(maps.Keys(why)) {
		suggested := values{}
		suggested.add("identities.controllers", s.guard.Config.Identities.Controllers, account)
		findings = append(findings, Finding{Message: account + " " + why[account], Fix: Fix{
			Advice: "If it acts for people, add it to identities.people. If it is automation that must keep writing, deploy it from Git, or set:",
			Values: suggested.yaml(),
		}})
	}
	return findings
}

// passedUnchecked is true of a scale or a deletion that passed without a look at the pod.
func passedUnchecked(decision *v1alpha1.Decision) bool {
	return (decision.Subresource == "scale" || decision.Operation == "DELETE") && decision.StartedBy == ""
}
