// Package misconfig finds settings under which the guard runs, but protects nothing or much less than it seems to.
// The guard logs and exports what it finds, and doctor prints it.
package misconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

const identitiesValue = "identities"

// Values are those of the chart that a Problem can be about.
func Values() []string {
	values := []string{identitiesValue}
	for _, engine := range engines.All {
		if doubter, doubts := engine.(gitops.Doubter); doubts {
			values = append(values, doubter.NamespacesValue())
		}
	}
	return values
}

// Problem is one wrong setting.
type Problem struct {
	// Setting is the chart's value to change, and Value is what to set it to or add to it, if that is known.
	Setting, Value string
	// Message says what is unprotected, and what to set.
	Message string
}

// Find checks the settings against the cluster.
func Find(cluster ownership.Cluster) []Problem {
	var problems []Problem
	for _, owner := range cluster.Owners.All() {
		if value, namespace, isRunning := cluster.Unrecognised(owner); isRunning {
			problems = append(problems, Problem{value, namespace, fmt.Sprintf(
				"%s runs in the namespace %s with no cluster-wide rights, so the guard cannot tell it from a tenant's imitation. Its ignore rules are "+
					"not read, and its syncs undo fixes. Add %[2]s to the chart's value %s.", owner.Ref.Engine, namespace, value)})
		}
	}
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Message, b.Message) })
	return append(ExemptsEveryone(cluster), slices.Compact(problems)...)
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
	for _, owner := range cluster.Owners.All() {
		for _, group := range owner.Groups() {
			if owner.InCluster && !slices.Contains(guardedGroups, group) && filter.NeverSent(v1alpha1.ObjectRef{Group: group}) == "" {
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
			problems = append(problems, Problem{Setting: identitiesValue, Message: fmt.Sprintf(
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
