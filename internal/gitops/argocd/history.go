package argocd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// release is what an Application ran at one time.
type release struct {
	id        string
	revisions []string
	// sources is nil for a release that cannot be rendered again.
	sources []*jsonview.Value
	since   time.Time
}

func releaseIn(holder *jsonview.Value) release {
	since, _ := time.Parse(time.RFC3339, holder.Get("deployedAt").Text())
	return release{holder.Get("id").Raw(), strings.Split(commitIn(holder), ","), sourceValues(holder), since}
}

func (r release) equals(other release) bool {
	return slices.Equal(r.revisions, other.revisions) && slices.EqualFunc(r.sources, other.sources, sameButForRevision)
}

// at is the release of the same sources at other revisions.
func (r release) at(revisions []string) release {
	if !slices.Equal(r.revisions, revisions) {
		r.id, r.revisions = r.id+"+"+gitops.ShortRevision(strings.Join(revisions, "+")), revisions
	}
	return r
}

func entryID(rollbackID string) string {
	id, _, _ := strings.Cut(rollbackID, "+")
	return id
}

// historyOf is newest first.
func historyOf(app *fields.Object, past gitops.Past) []release {
	var synced []release
	for entry := range app.Get("status", "history").Items() {
		synced = append(synced, releaseIn(entry))
	}
	history := slices.Clone(synced)
	for _, merge := range past.Merges {
		if merged, isNew := mergedRelease(synced, merge); isNew {
			history = append(history, merged)
		}
	}
	for _, rollback := range past.Rollbacks {
		if at := slices.IndexFunc(synced, func(entry release) bool { return entry.id == entryID(rollback.ID) }); at >= 0 {
			restored := synced[at].at(revisionsOf(&rollback))
			restored.since = rollback.At.Time
			history = append(history, restored)
		}
	}
	slices.SortStableFunc(history, func(a, b release) int { return a.since.Compare(b.since) })
	slices.Reverse(history)
	return history
}

// mergedRelease is what ran once Git had a fix, unless a sync brought that. synced is oldest first.
func mergedRelease(synced []release, merge v1alpha1.Merge) (merged release, isNew bool) {
	revisions := strings.Split(merge.Commit, ",")
	next := slices.IndexFunc(synced, func(entry release) bool { return entry.since.After(merge.At.Time) })
	if next < 0 {
		next = len(synced)
	}
	if next == 0 {
		return merged, false
	}
	// If the commit has not changed since before the fix, the fix went into the Application's own spec, and so into the next sync.
	switch last := synced[next-1]; {
	case !slices.Equal(last.revisions, revisions):
		merged = last.at(revisions)
	case !last.since.Before(merge.FixedAt.Time) || next == len(synced):
		return merged, false
	case slices.Equal(synced[next].revisions, revisions):
		merged = release{revisions: revisions}
	default:
		merged = synced[next].at(revisions)
	}
	merged.since = merge.At.Time
	return merged, true
}

func revisionsOf(rollback *v1alpha1.Rollback) (revisions []string) {
	for _, source := range rollback.Sources {
		revisions = append(revisions, source.To)
	}
	return revisions
}

func releaseInGit(app *fields.Object) release {
	sync := app.Get("status", "sync")
	return release{revisions: releaseIn(sync).revisions, sources: sourceValues(sync.Get("comparedTo"))}
}

// deployedIn is the last release that was applied, even in part. One that failed is not in the history.
func deployedIn(app *fields.Object, history []release) release {
	state, inGit := app.Get("status", "operationState"), releaseInGit(app)
	result, rehearsedFrom := state.Get("syncResult"), infoIn(state.Get("operation"), deployedInfo)
	switch {
	case len(history) > 0 && history[0].equals(inGit) && app.Get("status", "sync", "status").Text() == "Synced":
		return history[0]
	case len(result.Get("resources").Members()) > 0 && !isDryRun(state.Get("operation")):
		return releaseIn(result)
	// A rehearsal has taken the place of the last sync's result.
	case rehearsedFrom != "":
		for _, known := range append(slices.Clip(history), inGit) {
			if strings.Join(known.revisions, ",") == rehearsedFrom {
				return known
			}
		}
		return release{revisions: strings.Split(rehearsedFrom, ","), sources: inGit.sources}
	case len(history) > 0:
		return history[0]
	default:
		return release{}
	}
}

// releaseBefore also skips what Git asks for now, which is a bad release that somebody has rolled back already.
func releaseBefore(deployed release, app *fields.Object, history []release) (release, error) {
	for _, earlier := range history {
		switch {
		case earlier.id == "":
			return release{}, fmt.Errorf("what ran last had a fix in the Application's own spec, which Argo CD never synced and so did not keep. "+
				"Name another revision with --to: %s", describe(history))
		case !earlier.equals(deployed) && !earlier.equals(releaseInGit(app)):
			return earlier, nil
		}
	}
	return release{}, errors.New("its history has no earlier revision")
}

func releaseNamed(name string, history []release) (release, error) {
	if at := slices.IndexFunc(history, func(entry release) bool { return entry.id == name }); at >= 0 {
		return history[at], nil
	}
	var matches []release
	for _, entry := range history {
		named := slices.ContainsFunc(entry.revisions, func(revision string) bool { return gitops.NamesRevision(name, revision) })
		if named && entry.id != "" && !slices.ContainsFunc(matches, entry.equals) {
			matches = append(matches, entry)
		}
	}
	switch len(matches) {
	case 0:
		return release{}, fmt.Errorf("%q is not in its history, which has: %s", name, describe(history))
	case 1:
		return matches[0], nil
	default:
		return release{}, fmt.Errorf("%q fits several entries of its history; give the ID of one: %s", name, describe(matches))
	}
}

// describe reads like "4f2a9c1 (ID 7), 0b31d77 (ID 6)".
func describe(releases []release) string {
	var words []string
	for _, entry := range releases[:min(len(releases), 10)] {
		var revisions []string
		for _, revision := range entry.revisions {
			revisions = append(revisions, gitops.ShortRevision(revision))
		}
		if word := fmt.Sprintf("%s (ID %s)", strings.Join(revisions, "+"), entry.id); entry.id != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return cmp.Or(strings.Join(words, ", "), "nothing")
}
