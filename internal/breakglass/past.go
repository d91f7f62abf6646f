package breakglass

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
)

// These bound what a record keeps of each.
const (
	mostMerges           = 20
	mostEarlierRollbacks = 5
)

// Merges are the commits that brought a record's fixes into Git: those that it has noted, and those that its changes show.
func Merges(record *v1alpha1.BreakGlass) []v1alpha1.Merge {
	merges := slices.Clip(record.Status.Merges)
	for i := range record.Status.Changes {
		change := &record.Status.Changes[i]
		if change.Outcome != v1alpha1.OutcomeInGit || change.Unconfirmed || change.PartOfPause || change.Commit == "" || change.Owner == nil || change.SettledAt == nil {
			continue
		}
		if !slices.ContainsFunc(merges, func(merge v1alpha1.Merge) bool { return merge.Owner == *change.Owner && merge.Commit == change.Commit }) {
			merges = append(merges, v1alpha1.Merge{Owner: *change.Owner, Commit: change.Commit, FixedAt: metav1.NewTime(change.At.Time), At: *change.SettledAt})
		}
	}
	return merges[max(len(merges)-mostMerges, 0):]
}

// PastOf is what the records know an owner to have run.
func (v View) PastOf(owner v1alpha1.OwnerRef) (past gitops.Past) {
	records := v.Records
	if v.All != nil {
		records = v.All()
	}
	for _, record := range records {
		for _, merge := range Merges(record) {
			if merge.Owner == owner {
				past.Merges = append(past.Merges, merge)
			}
		}
		for _, report := range record.Rollbacks() {
			if report.Phase == v1alpha1.RollbackSucceeded && record.Spec.Owner != nil && *record.Spec.Owner == owner {
				past.Rollbacks = append(past.Rollbacks, report.Rollback)
			}
		}
	}
	return past
}

// keepRollback keeps on record a rollback that another is about to replace, unless it never came to anything.
func (t *transition) keepRollback() {
	all := t.record.Rollbacks()
	if len(all) > 0 && all[len(all)-1].Phase != v1alpha1.RollbackRehearsed {
		t.record.Status.EarlierRollbacks = all[max(len(all)-mostEarlierRollbacks, 0):]
	}
}
