package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
)

var checkout = v1alpha1.ObjectRef{Kind: "Deployment", Name: "checkout", UID: "checkout"}

func finished(field string, minute int, class v1alpha1.Class, cause v1alpha1.Cause) v1alpha1.Change {
	at := time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC)
	return v1alpha1.Change{
		Object: checkout, Steps: []string{"f:spec", field}, At: metav1.NewMicroTime(at), SettledAt: new(metav1.NewTime(at)),
		Class: class, Outcome: v1alpha1.OutcomeReverted, Cause: cause, Before: "1", After: "2",
	}
}

func settled(uid types.UID, changes ...v1alpha1.Change) *v1alpha1.BreakGlass {
	return &v1alpha1.BreakGlass{ObjectMeta: metav1.ObjectMeta{UID: uid}, Status: v1alpha1.BreakGlassStatus{State: v1alpha1.StateSettled, Changes: changes}}
}

func TestTheCacheKeepsOnlyTheChangesThatAreStillNeeded(t *testing.T) {
	lost := finished("f:replicas", 0, v1alpha1.ClassDeclared, v1alpha1.CauseOutage)
	doubted := lost
	doubted.Unconfirmed, doubted.Evidence.Attempt = true, &v1alpha1.Attempt{}
	recentlyLost, unsettled := settled("a", lost), settled("a", lost)
	recentlyLost.Labels, unsettled.Status.State = map[string]string{v1alpha1.LabelRecentLoss: "true"}, v1alpha1.StateUnsettled

	for name, c := range map[string]struct {
		record *v1alpha1.BreakGlass
		kept   int
	}{
		"a loss of long ago":                     {settled("a", lost), 0},
		"a loss that is still told of":           {recentlyLost, 1},
		"an outcome that evidence may take back": {settled("a", doubted), 1},
		"any change of an unsettled window":      {unsettled, 1},
	} {
		var archive Archive
		if _, err := archive.Compact(c.record); err != nil || len(c.record.Status.Changes) != c.kept || len(archive.changesTo(checkout)) != 1-c.kept {
			t.Errorf("%s: the cache has %d and the archive %d, %v", name, len(c.record.Status.Changes), len(archive.changesTo(checkout)), err)
		}
	}
}

func TestTheArchiveHasTheLastChangeOfEachFieldUntilItsRecordIsDeleted(t *testing.T) {
	const declared, added, edited = v1alpha1.ClassDeclared, v1alpha1.ClassAdded, v1alpha1.CauseEdited
	var archive Archive
	has := func(want ...string) {
		t.Helper()
		var got []string
		for _, change := range archive.changesTo(checkout) {
			got = append(got, fmt.Sprint(change.Steps, change.At.UTC().Minute(), " ", change.Class))
		}
		if !slices.Equal(got, want) {
			t.Errorf("the archive has %q, want %q", got, want)
		}
	}
	newer := settled("newer", finished("f:replicas", 2, declared, edited), finished("f:paused", 2, added, edited))
	older := settled("older", finished("f:replicas", 1, declared, edited), finished("f:paused", 1, declared, edited))
	for _, record := range []*v1alpha1.BreakGlass{newer, older} {
		if _, err := archive.Compact(record); err != nil {
			t.Fatal(err)
		}
	}
	has("[f:spec f:paused] 2 added", "[f:spec f:paused] 1 declared", "[f:spec f:replicas] 2 declared")
	archive.forget(older)
	has("[f:spec f:paused] 2 added", "[f:spec f:replicas] 2 declared")
	archive.forget(newer)
	has()
}

func TestTheCacheKeepsAllOfAPartUntilNothingInItIsOutstanding(t *testing.T) {
	over := finished("f:replicas", 0, v1alpha1.ClassDeclared, v1alpha1.CauseEdited)
	held, justLost := over, over
	held.Outcome, held.SettledAt = v1alpha1.OutcomeHeld, nil
	justLost.Cause, justLost.SettledAt = v1alpha1.CauseOutage, new(metav1.Now())

	for name, c := range map[string]struct {
		other v1alpha1.Change
		kept  int
	}{"a held change": {held, 2}, "a recent loss": {justLost, 1}, "another that is over": {over, 0}} {
		var archive Archive
		part := &v1alpha1.BreakGlassPart{ObjectMeta: metav1.ObjectMeta{UID: "part"}, Changes: []v1alpha1.Change{over, c.other}}
		if _, err := archive.Compact(part); err != nil || len(part.Changes) != c.kept {
			t.Errorf("beside %s: the cache has %d changes, want %d: %v", name, len(part.Changes), c.kept, err)
		}
		if archive.forget(part); len(archive.changesTo(checkout)) > 0 {
			t.Errorf("beside %s: the archive outlives the part", name)
		}
	}
}
