package flux

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/plain"
)

// attempt is an entry of an owner's history. Its revision is a commit, a digest or a chart's version, as the source is pinned to.
type attempt struct {
	revision  string
	succeeded bool
}

// PlanRollback implements gitops.Rollbacker. Flux applies every revision that differs, so its history lacks nothing that ran.
func (pauser) PlanRollback(view gitops.View, owner *fields.Object, to string, _ gitops.Past) (plan gitops.RollbackPlan, err error) {
	source, self := sourceKeyOf(owner), ownerRef(owner.Get("kind").Text(), owner.Get("metadata", "namespace").Text(), owner.Get("metadata", "name").Text())
	switch plan.Pinned = source; {
	case isChartInGit(owner) && owner.Get("spec", "chart", "spec", "reconcileStrategy").Text() != "Revision":
		return plan, errors.New("its chart is in Git and is rebuilt only when its version changes, so nothing would show which commit is deployed")
	case source.Kind == kindGitRepository:
		plan.Pin = fields.Of("spec", "ref", "commit")
	case source.Kind == kindOCIRepository:
		plan.Pin = fields.Of("spec", "ref", "digest")
	case source.Kind == kindHelmRepository:
		plan.Pin, plan.Pinned = fields.Of("spec", "chart", "spec", "version"), catalog.Key{Group: helmGroup, Kind: self.Kind, Namespace: self.Namespace, Name: self.Name}
	default:
		return plan, fmt.Errorf("its source is a %s, which cannot be pinned to a revision", source.Kind)
	}

	history := historyOf(owner)
	if len(history) == 0 {
		return plan, errors.New("it has deployed nothing yet, so it has no earlier revision")
	}
	if plan.ID, err = revisionToPin(history, to, source.Kind); err != nil {
		return plan, err
	}
	plan.Sources = []v1alpha1.RollbackSource{{
		URL: knownSource(view.Catalog, source).URL, Git: source.Kind == kindGitRepository, From: history[0].revision, To: plan.ID,
	}}
	plan.IsDeployed = gitops.NamesRevision(history[0].revision, plan.ID)
	plan.NeverRan = !slices.ContainsFunc(history, func(entry attempt) bool { return gitops.NamesRevision(entry.revision, plan.ID) })
	if plan.Pinned == source {
		// The message names no other app, since a spoke may get to read it.
		if kind := kindFedBy(view, source); kind != "" {
			return plan, fmt.Errorf("its %s also feeds a source of the kind %s, whose apps would go back too, in ways that nothing shows. "+
				"Pause the app and fix it by hand, or revert in Git", source.Kind, kind)
		}
		plan.SharedWith = usersOf(view.Owners, source, self)
	}
	if self.Kind == kindHelmRelease {
		plan.Caveat = "Only the chart goes back. The HelmRelease's values stay as they are."
	} else if !owner.Get("spec", "prune").IsTrue() {
		plan.Caveat = "The Kustomization has prune: false, so what the newer revision added stays."
	}
	return plan, nil
}

func sourceKeyOf(owner *fields.Object) catalog.Key {
	spec := owner.Get("spec")
	return sourceKey(cmp.Or(spec.Get("sourceRef"), spec.Get("chartRef"), spec.Get("chart", "spec", "sourceRef")), owner.Get("metadata", "namespace").Text())
}

func isChartInGit(owner *fields.Object) bool {
	return owner.Get("kind").Text() == kindHelmRelease && sourceKeyOf(owner).Kind == kindGitRepository
}

// historyOf is newest first. A Kustomization has a history from Flux 2.7 on, and before that only its latest revisions.
func historyOf(owner *fields.Object) []attempt {
	var history []attempt
	status := owner.Get("status")
	for entry := range status.Get("history").Items() {
		if owner.Get("kind").Text() == kindHelmRelease {
			history = append(history, attempt{
				chartRevision(owner, entry.Get("chartVersion").Text(), entry.Get("ociDigest").Text()),
				slices.Contains([]string{"deployed", "superseded"}, entry.Get("status").Text()),
			})
		} else {
			history = append(history, attempt{hashIn(entry.Get("metadata", "revision").Text()), entry.Get("lastReconciledStatus").Text() == "ReconciliationSucceeded"})
		}
	}
	switch attempted := lastAttempted(owner); {
	case len(history) == 0 && owner.Get("kind").Text() == kindKustomization:
		history = []attempt{{attempted, false}, {hashIn(status.Get("lastAppliedRevision").Text()), true}}
	// Flux adds an entry only once its health checks have ended.
	case len(history) > 0 && readyCondition(owner).Get("status").Text() == "Unknown" && attempted != history[0].revision:
		history = slices.Insert(history, 0, attempt{attempted, false})
	}
	return slices.DeleteFunc(history, func(entry attempt) bool { return entry.revision == "" })
}

func lastAttempted(owner *fields.Object) string {
	revision := owner.Get("status", "lastAttemptedRevision").Text()
	if owner.Get("kind").Text() == kindHelmRelease {
		return chartRevision(owner, revision, owner.Get("status", "lastAttemptedRevisionDigest").Text())
	}
	return hashIn(revision)
}

// repackaging is what source-controller adds to the version of a chart into which it has merged valuesFiles.
var repackaging = regexp.MustCompile(`\+\d+$`)

// chartRevision is only the first twelve digits of a commit for a chart from Git, whose version reads like 1.0.0+4f2a9c10b31d.
func chartRevision(release *fields.Object, version, digest string) string {
	switch sourceKeyOf(release).Kind {
	case kindOCIRepository:
		return digest
	case kindGitRepository:
		_, build, _ := strings.Cut(version, "+")
		commit, _, _ := strings.Cut(build, ".")
		return commit
	}
	if len(release.Get("spec", "chart", "spec", "valuesFiles").Members()) > 0 {
		return repackaging.ReplaceAllString(version, "")
	}
	return version
}

// hashIn reads the commit in main@sha1:4f2a..., and the digest in latest@sha256:4f2a....
func hashIn(revision string) string {
	return strings.TrimPrefix(revision[strings.LastIndex(revision, "@")+1:], "sha1:")
}

func revisionToPin(history []attempt, to, sourceKind string) (string, error) {
	var found []string
	for _, entry := range history {
		isBefore := to == "" && entry.succeeded && entry.revision != history[0].revision
		if (isBefore || gitops.NamesRevision(to, entry.revision)) && !slices.Contains(found, entry.revision) {
			found = append(found, entry.revision)
		}
	}
	revision := cmp.Or(append(found, hashIn(to))...)
	switch {
	case revision == "":
		return "", errors.New("its history has no earlier revision. If you know one, name it with --to")
	case to != "" && len(found) > 1:
		return "", fmt.Errorf("%q fits several commits of its history; give more digits", to)
	case sourceKind == kindGitRepository && !gitops.IsCommit(revision):
		return "", fmt.Errorf("a GitRepository is pinned to a whole commit hash, and its history has none for %s\nGive --to what this prints in a checkout: git rev-parse %s",
			revision, plain.ShellWord(revision))
	case sourceKind == kindOCIRepository && !strings.HasPrefix(revision, "sha256:"):
		return "", fmt.Errorf("an OCIRepository is pinned to a digest, such as sha256:4f2a..., and not to %q", revision)
	default:
		return revision, nil
	}
}

// usersOf lists the owners that deploy from a source, but for one.
func usersOf(owners gitops.Owners, source catalog.Key, except v1alpha1.OwnerRef) []v1alpha1.OwnerRef {
	var users []v1alpha1.OwnerRef
	for _, owner := range owners.All() {
		if details, isFlux := owner.Detail.(*detail); isFlux && details.source == source && owner.Ref != except {
			users = append(users, owner.Ref)
		}
	}
	slices.SortFunc(users, func(a, b v1alpha1.OwnerRef) int { return cmp.Compare(a.String(), b.String()) })
	return users
}

// RollbackProgress implements gitops.Rollbacker. Flux reconciles again and again, but a rollback that has ended never runs again:
// its owner is suspended then, and would be resumed for one that runs.
func (pauser) RollbackProgress(owner, pinned *fields.Object, of *v1alpha1.Rollback, before v1alpha1.RollbackPhase) v1alpha1.RollbackStatus {
	status := progressOf(owner, pinned, of, before)
	if status.Phase == v1alpha1.RollbackRunning && before != v1alpha1.RollbackPending && before != v1alpha1.RollbackRunning {
		return v1alpha1.RollbackStatus{Phase: before}
	}
	return status
}

func progressOf(owner, pinned *fields.Object, of *v1alpha1.Rollback, before v1alpha1.RollbackPhase) v1alpha1.RollbackStatus {
	ready, isTarget := readyCondition(owner), isLatestAttempt(owner, of.ID)
	switch {
	// The owner may still be at the revision from an earlier rollback, while its source is pinned to another.
	case before == v1alpha1.RollbackRunning && pinned != nil && !isPinnedTo(pinned, of.ID):
		return v1alpha1.RollbackStatus{Phase: before}
	case isTarget && ready.Get("status").Text() == "True":
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackSucceeded}
	case isTarget && keptOnlyData(ready):
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackSucceeded, Message: "Flux reports PruneFailed, because it was kept from deleting data"}
	case isTarget && before == v1alpha1.RollbackRunning && awaitsAnotherAttempt(owner):
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRunning, Message: "waiting for Flux to try the revision again"}
	case isTarget && ready.Get("status").Text() == "False":
		return failure(owner)
	case isTarget:
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRunning, Message: "Flux is applying the revision, and runs its health checks"}
	case before == v1alpha1.RollbackSucceeded || before == v1alpha1.RollbackUndone:
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackUndone, Message: "Flux has since applied another revision"}
	// A chart that cannot be rendered leaves no release in the history.
	case gitops.NamesRevision(lastAttempted(owner), of.ID) && hasFailed(owner):
		return failure(owner)
	case pinned != nil && isPinnedTo(pinned, of.ID) && hasFailed(pinned):
		return failure(pinned)
	case pinned != nil && isPinnedTo(pinned, of.ID):
		return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRunning, Message: activityOf(owner)}
	default:
		return v1alpha1.RollbackStatus{Phase: before}
	}
}

func isLatestAttempt(owner *fields.Object, revision string) bool {
	if owner.Get("kind").Text() == kindKustomization {
		return lastAttempted(owner) == revision
	}
	history := historyOf(owner)
	return len(history) > 0 && gitops.NamesRevision(history[0].revision, revision)
}

// awaitsAnotherAttempt is true of a Kustomization that failed before it was last suspended or resumed. That failure is an earlier
// rollback's, and says nothing of one that is asked for again. A HelmRelease makes no further attempt when it is resumed.
func awaitsAnotherAttempt(owner *fields.Object) bool {
	ready := readyCondition(owner)
	observed := ready.Get("observedGeneration")
	return owner.Get("kind").Text() == kindKustomization && ready.Get("status").Text() == "False" &&
		observed != nil && observed.Raw() != owner.Get("metadata", "generation").Raw()
}

func isPinnedTo(pinned *fields.Object, revision string) bool {
	spec := pinned.Get("spec")
	return cmp.Or(spec.Get("ref", "commit"), spec.Get("ref", "digest"), spec.Get("chart", "spec", "version")).Text() == revision
}

// hasFailed leaves out a HelmRelease that only waits for its chart to be built.
func hasFailed(object *fields.Object) bool {
	ready := readyCondition(object)
	return ready.Get("status").Text() == "False" && ready.Get("reason").Text() != "SourceNotReady" &&
		ready.Get("observedGeneration").Raw() == object.Get("metadata", "generation").Raw()
}

func failure(object *fields.Object) v1alpha1.RollbackStatus {
	ready := readyCondition(object)
	message := fmt.Sprintf("%s %s is not Ready (%s)", object.Get("kind").Text(), object.Get("metadata", "name").Text(), plain.Shorten(ready.Get("reason").Text(), 60))
	if at := slices.IndexFunc(rollback.Refusals, func(refusal string) bool { return strings.Contains(ready.Get("message").Text(), refusal) }); at >= 0 {
		message += ", because " + rollback.Refusals[at]
	}
	return v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackFailed, Message: message}
}

// keptOnlyData is true of a Kustomization that has applied everything, and was refused no deletion but those of data.
func keptOnlyData(ready *jsonview.Value) bool {
	message := ready.Get("message").Text()
	refused := strings.Count(message, rollback.RefusedDeletion)
	return ready.Get("reason").Text() == "PruneFailed" && refused > 0 && refused == strings.Count(message, " failed: ")
}
