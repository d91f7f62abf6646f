package flux

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// dependencies are an owner's place in the order that spec.dependsOn sets.
type dependencies struct {
	on []dependency
	// ready and suspended are the owner's own state, for those that depend on it.
	ready, suspended bool
}

type dependency struct {
	ref v1alpha1.OwnerRef
	// byExpression is set if a readyExpr takes the place of Flux's own check. The guard does not evaluate it.
	byExpression bool
}

func dependenciesOf(owner *fields.Object, self v1alpha1.OwnerRef) dependencies {
	found := dependencies{ready: readyCondition(owner).Get("status").Text() == "True", suspended: owner.At(suspend).IsTrue()}
	for entry := range owner.Get("spec", "dependsOn").Items() {
		ref := ownerRef(self.Kind, cmp.Or(entry.Get("namespace").Text(), self.Namespace), entry.Get("name").Text())
		found.on = append(found.on, dependency{ref, entry.Get("readyExpr").Text() != ""})
	}
	return found
}

// Foresee implements gitops.Pauser.
func (pauser) Foresee(view gitops.View, intent gitops.Intent) (outlook gitops.Outlook) {
	owner := intent.Owner
	self := ownerRef(owner.Get("kind").Text(), owner.Get("metadata", "namespace").Text(), owner.Get("metadata", "name").Text())
	own := &detail{source: sourceKeyOf(owner), dependencies: dependenciesOf(owner, self)}
	if intent.RollsBack {
		outlook = foreseeRollback(view.Owners, intent, self, own)
		own.ready = true // If it is not, the rollback is meant to mend that.
	}
	outlook.Stalled = stalledBy(view.Owners, self, own)
	return outlook
}

func foreseeRollback(owners gitops.Owners, intent gitops.Intent, self v1alpha1.OwnerRef, own *detail) (outlook gitops.Outlook) {
	if pinned := intent.Pinned; pinned != nil && strings.HasPrefix(pinned.Get("spec", "verify", "mode").Text(), "Tag") {
		outlook.Obstacle = fmt.Errorf("GitRepository %s/%s verifies the signatures of tags. Pinned to a commit, it would fail, and stall every app that uses it\n"+
			"Have Git ask for the earlier tag, or pause the app and fix it by hand", own.source.Namespace, own.source.Name)
		return outlook
	}
	if wait := longWaitOf(intent.Owner); wait != "" {
		outlook.Notices = append(outlook.Notices, wait+". The rollback starts only after that, or as soon as a fix by hand makes the app healthy.")
	}
	for _, needed := range own.on {
		ref, theirs := needed.ref, detailOf(owners.Get(needed.ref))
		switch {
		case theirs == nil:
			outlook.Obstacle = fmt.Errorf("it depends on %s, which does not exist", ref)
		case needed.byExpression:
			outlook.Notices = append(outlook.Notices, fmt.Sprintf("The rollback waits unless its readyExpr is true of %s.", ref))
		case theirs.suspended && (!theirs.ready || needsSameRevision(self, own, theirs)):
			outlook.Obstacle = fmt.Errorf("it would wait for %s, on which it depends, and which is suspended", ref)
		case !theirs.ready:
			outlook.Notices = append(outlook.Notices, fmt.Sprintf("The rollback waits until %s is Ready, which it is not now.", ref))
		}
	}
	return outlook
}

// needsSameRevision is true of two Kustomizations with one source. The dependent waits until the other has applied that source's revision.
func needsSameRevision(self v1alpha1.OwnerRef, a, b *detail) bool {
	return self.Kind == kindKustomization && a.source == b.source
}

// stalledBy lists the owners that wait for a suspended one. An owner that waits is not Ready, so all that depend on it wait too.
func stalledBy(owners gitops.Owners, self v1alpha1.OwnerRef, own *detail) []v1alpha1.OwnerRef {
	dependents := map[v1alpha1.OwnerRef][]*gitops.Owner{}
	for _, owner := range owners.All() {
		if theirs := detailOf(owner); theirs != nil && !theirs.suspended {
			for _, needed := range theirs.on {
				dependents[needed.ref] = append(dependents[needed.ref], owner)
			}
		}
	}
	stalled := []v1alpha1.OwnerRef{self}
	for i := 0; i < len(stalled); i++ {
		for _, owner := range dependents[stalled[i]] {
			if waits := i > 0 || !own.ready || needsSameRevision(self, own, detailOf(owner)); waits && !slices.Contains(stalled, owner.Ref) {
				stalled = append(stalled, owner.Ref)
			}
		}
	}
	return slices.SortedFunc(slices.Values(stalled[1:]), func(a, b v1alpha1.OwnerRef) int { return cmp.Compare(a.String(), b.String()) })
}

func detailOf(owner *gitops.Owner) *detail {
	if owner == nil {
		return nil
	}
	details, _ := owner.Detail.(*detail)
	return details
}

// timedStep matches the message with which either controller announces a step that may take minutes.
var timedStep = regexp.MustCompile(`^Running (?:health checks|'(\w+)' action) .*timeout of (\S+)$`)

// longWaitOf says what keeps Flux from taking up a new revision, and for how long. It is empty if nothing does.
func longWaitOf(owner *fields.Object) string {
	if !isReconciling(owner) {
		return ""
	}
	condition := readyCondition(owner)
	if isCheckingHealth(owner) {
		condition = conditionOf(owner, "Healthy")
	}
	switch step := timedStep.FindStringSubmatch(condition.Get("message").Text()); {
	case step == nil:
		return ""
	case step[1] == "":
		return "Flux is waiting for health checks" + deadline(condition, step[2])
	default:
		return "Flux is waiting for Helm's " + step[1] + deadline(condition, step[2])
	}
}

func deadline(condition *jsonview.Value, timeout string) string {
	start, startErr := time.Parse(time.RFC3339, condition.Get("lastTransitionTime").Text())
	length, lengthErr := time.ParseDuration(timeout)
	if startErr != nil || lengthErr != nil {
		return ""
	}
	return ", with a timeout at " + start.Add(length).UTC().Format(time.RFC3339)
}

// activityOf says why an owner has not taken up its pinned revision yet.
func activityOf(owner *fields.Object) string {
	if readyCondition(owner).Get("reason").Text() == "DependencyNotReady" {
		return "Flux is waiting for an app that this one names in dependsOn"
	}
	return cmp.Or(longWaitOf(owner), "Flux is fetching the revision")
}
