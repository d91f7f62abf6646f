// Package misconfig finds settings under which the guard runs, but protects nothing or much less than it seems to.
// The guard logs and exports what it finds, and doctor prints it.
package misconfig

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// The chart's values that a Problem can be about.
const (
	ArgoCDNamespaces = "argocd.namespaces"
	Identities       = "identities"
)

// Problem is one wrong setting.
type Problem struct {
	// Setting is the chart's value to change, and Value is what to set it to or add to it, if that is known.
	Setting, Value string
	// Message says what is unprotected, and what to set.
	Message string
}

// Find checks the settings against the cluster.
func Find(cluster ownership.Cluster) []Problem {
	var unknown []string
	for _, owner := range catalog.All[*gitops.Owner](cluster.Catalog) {
		namespace := argocd.Installation(owner)
		if owner.Local && !slices.Contains(cluster.Config.ArgoCD.Namespaces, namespace) && argocd.SettingsIn(cluster.View, namespace).Found {
			unknown = append(unknown, namespace)
		}
	}
	problems := ExemptsEveryone(cluster)
	for _, namespace := range slice.SortedSet(unknown) {
		problems = append(problems, Problem{ArgoCDNamespaces, namespace, fmt.Sprintf(
			"Argo CD runs in the namespace %s with no cluster-wide rights, so the guard cannot tell it from a tenant's imitation. Its ignore rules are "+
				"not read, and its syncs undo fixes. Add %[1]s to the chart's value %s.", namespace, ArgoCDNamespaces)})
	}
	return problems
}

// OfCoverage says which setting makes a gap in coverage, because it lets edits pass unjudged. It is empty if none does.
func OfCoverage(cluster ownership.Cluster, guardedGroups []string, hasFaults bool) string {
	if problems := ExemptsEveryone(cluster); len(problems) > 0 {
		return "the value identities exempts every user"
	}
	if hasFaults {
		return "a setting or a policy could not be used"
	}
	if slices.Contains(guardedGroups, "*") {
		return ""
	}
	var leftOut []string
	for _, owner := range catalog.All[*gitops.Owner](cluster.Catalog) {
		for _, group := range owner.Groups() {
			if owner.Local && !slices.Contains(guardedGroups, group) && filter.NeverSent(v1alpha1.ObjectRef{Group: group}) == "" {
				leftOut = append(leftOut, strconv.Quote(group))
			}
		}
	}
	if len(leftOut) == 0 {
		return ""
	}
	return plain.Shorten("the value webhook.apiGroups left out managed objects of "+strings.Join(slice.SortedSet(leftOut), ", "), 200)
}

// ExemptsEveryone finds an identity that matches any user at all.
func ExemptsEveryone(cluster ownership.Cluster) []Problem {
	anyone := actor.User{Name: "anyone at all", Groups: []string{"system:authenticated"}}
	identities := cluster.Config.Identities
	var problems []Problem
	check := func(list string, exempts bool, entry string) {
		if exempts {
			problems = append(problems, Problem{Setting: Identities, Message: fmt.Sprintf(
				"The chart's value identities.%s has %q, which matches every user, so nobody is denied. Name only those who must pass.", list, entry)})
		}
	}
	check("emergencyGroup", anyone.InGroup(identities.EmergencyGroup), identities.EmergencyGroup)
	// An admin who lists the people means everyone else to pass.
	if len(identities.People) == 0 {
		for _, entry := range identities.Engines {
			check("engines", anyone.IsOneOf([]string{entry}), entry)
		}
		for _, entry := range identities.Controllers {
			check("controllers", anyone.IsOneOf([]string{entry}), entry)
		}
	}
	return problems
}
