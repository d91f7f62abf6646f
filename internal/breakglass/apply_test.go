package breakglass_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/hold"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/text/timetext"
)

var (
	start    = time.Date(2030, 1, 1, 2, 0, 0, 0, time.UTC)
	checkout = v1alpha1.ObjectRef{Group: "apps", Version: "v1", Kind: "Deployment", Namespace: "shop", Name: "checkout", UID: "first"}
	hasher   = handedit.NewHasher([]byte("key"))
)

const length = 30 * time.Minute

// story is a window in which replicas were set from 3 to 9, on top of version 10.
type story struct {
	t       *testing.T
	now     time.Time
	record  *v1alpha1.BreakGlass
	reasons []string
}

func newStory(t *testing.T) *story {
	s := &story{t: t, now: start, record: breakglass.New(v1alpha1.ScopeObject, checkout, nil, "9")}
	s.apply(breakglass.Granted{Grant: v1alpha1.Grant{By: "responder", At: metav1.NewTime(start), Until: metav1.NewTime(start.Add(length))}})
	return s.scale("3", "9", "10")
}

func (s *story) apply(events ...breakglass.Event) *story {
	s.t.Helper()
	untouched := s.record.DeepCopy()
	next, err := breakglass.Apply(s.record, breakglass.Context{Now: s.now, Hasher: hasher}, events...)
	if err != nil || !reflect.DeepEqual(untouched, s.record) {
		s.t.Fatalf("Apply failed with %v, or changed its argument", err)
	}
	for _, notice := range breakglass.Notices(s.record, next) {
		s.reasons = append(s.reasons, strings.TrimPrefix(notice.Reason, "BreakGlass"))
	}
	s.record = next
	return s
}

func (s *story) after(pause time.Duration) *story {
	s.now = s.now.Add(pause)
	return s.apply()
}

func (s *story) scale(from, to, version string) *story {
	return s.apply(breakglass.Changed{ResourceVersion: version, Changes: []v1alpha1.Change{{
		Object: checkout, By: "responder", At: metav1.NewMicroTime(s.now), Class: v1alpha1.ClassDeclared,
		Steps: []string{"f:spec", "f:replicas"}, Before: from, After: to, Revision: "old",
	}}})
}

type traces struct {
	engine, other bool
	wroteAt       time.Time
}

func (traces) InManifest(handedit.Edit) bool                 { return false }
func (t traces) LastWriter(fields.Path) (engine, other bool) { return t.engine, t.other }
func (t traces) EngineWroteAt() time.Time                    { return t.wroteAt }

func (s *story) observation(replicas int, version string) breakglass.Observed {
	stored := fmt.Sprintf("{metadata: {annotations: {gitonly.dev/break-glass: %q}}, spec: {replicas: %d}}", timetext.Format(start.Add(length)), replicas)
	return breakglass.Observed{Object: checkout, Stored: fieldstest.YAML(s.t, stored), ResourceVersion: version, At: s.now, Traces: traces{other: true}}
}

func (s *story) see(replicas int, version string) *story {
	return s.apply(s.observation(replicas, version))
}

func (s *story) seeWith(replicas int, version string, edit func(*breakglass.Observed)) *story {
	observed := s.observation(replicas, version)
	edit(&observed)
	return s.apply(observed)
}

func (s *story) seeEngines(replicas int, version string) *story {
	return s.seeWith(replicas, version, func(observed *breakglass.Observed) { observed.Traces = traces{engine: true, wroteAt: s.now} })
}

func (s *story) engineSends(effect hold.Effect, dryRun bool) *story {
	const version = "11"
	edit := handedit.Edit{Path: fields.Of("spec", "replicas"), Changes: []*v1alpha1.Change{&s.record.Status.Changes[0]}}
	return s.apply(breakglass.Admitted{
		Write:   breakglass.Write{Object: checkout, ResourceVersion: version, By: breakglass.Engine, DryRun: dryRun, Commit: "abc", Revision: "old"},
		Results: []hold.Result{{Edit: edit, Effect: effect}},
	})
}

func (s *story) ownerReports(listing gitops.Listing, applied, wouldCorrect bool) *story {
	owner := &gitops.Owner{Revision: "new", Commit: "def", Applied: applied, ComparedAt: s.now}
	owner.SetInventory(map[catalog.Key]gitops.Listing{catalog.KeyOf(checkout): listing})
	return s.apply(breakglass.Reported{Object: checkout, Owner: owner, WouldCorrect: func(*v1alpha1.Change) bool { return wouldCorrect }})
}

func (s *story) cannotRead() *story { return s.apply(breakglass.Unreadable{Object: checkout}) }

func (s *story) String() string {
	parts := []string{string(s.record.Status.State) + string(s.record.Status.CloseCause)}
	for _, change := range s.record.Status.Changes {
		part := strings.TrimSpace(fmt.Sprint(change.Outcome, "/", change.Cause, " ", change.Commit))
		if change.Unconfirmed {
			part += "?"
		}
		parts = append(parts, part)
	}
	return strings.Join(append(parts, s.reasons...), " ")
}

func TestAnOutcomeMovesOnlyOnEvidence(t *testing.T) {
	const soon, later = 2 * time.Second, 15 * time.Second
	stored := func(s *story) *story { return s.see(9, "11").after(soon) }
	deleting := breakglass.DeletionAdmitted{Write: breakglass.Write{Object: checkout, ResourceVersion: "11"}}
	for _, test := range []struct {
		name string
		play func(*story) *story
		want string
	}{
		{"admitted", func(s *story) *story { return s }, "Open Held/WindowOpen?"},
		{"stored", stored, "Open Held/WindowOpen"},
		{"admitted again after a conflict", func(s *story) *story { return s.scale("4", "9", "11") }, "Open Held/WindowOpen?"},
		{"not stored yet", func(s *story) *story { return s.after(soon).see(3, "10") }, "Open Held/WindowOpen?"},
		{"never stored", func(s *story) *story { return s.after(later).see(3, "10") }, "Open Reverted/NeverStored Reverted"},
		{"stored very late", func(s *story) *story { return s.after(later).see(3, "10").see(9, "11") }, "Open Held/WindowOpen Reverted"},
		{"never stored, and Git brings the value", func(s *story) *story { return s.after(later).see(3, "10").seeEngines(9, "11") }, "Open Reverted/NeverStored Reverted"},
		{"an outdated version", func(s *story) *story { return stored(s).after(later).see(3, "10") }, "Open Held/WindowOpen"},
		{"another API version", func(s *story) *story {
			return stored(s).seeWith(0, "12", func(observed *breakglass.Observed) { observed.Object.Version = "v2" })
		}, "Open Held/WindowOpen"},

		{"a new value is admitted", func(s *story) *story { return stored(s).engineSends(hold.Replaced, false) }, "Open Held/WindowOpen"},
		{"and stored", func(s *story) *story { return stored(s).engineSends(hold.Replaced, false).seeEngines(6, "12") }, "Open Overridden/Committed abc Overridden"},
		{"or refused, before an outage", func(s *story) *story {
			return stored(s).engineSends(hold.Replaced, false).after(later).see(9, "11").seeEngines(3, "12")
		}, "Open Reverted/Outage Lost"},
		{"a deletion is refused", func(s *story) *story { return stored(s).apply(deleting).after(later).see(9, "11") }, "Open Held/WindowOpen"},
		{"a deletion is stored", func(s *story) *story {
			return stored(s).apply(deleting).apply(breakglass.Missing{Object: checkout, At: s.now})
		}, "SettledDeleted Overridden/Deleted Lost Ended"},
		{"created anew unseen", func(s *story) *story {
			return stored(s).seeWith(3, "20", func(observed *breakglass.Observed) { observed.Object.UID = "second" })
		}, "SettledDeleted Reverted/Recreated Lost Ended"},
		{"a controller writes unseen", func(s *story) *story { return stored(s).see(5, "12") }, "Open Overridden/Overwritten Lost"},
		{"an outage before it was seen stored", func(s *story) *story { return s.after(later).seeEngines(3, "12") }, "Open Reverted/Outage? Lost"},
		{"the annotation is gone", func(s *story) *story {
			return stored(s).after(later).seeWith(9, "12", func(observed *breakglass.Observed) { observed.Stored = fieldstest.YAML(t, "spec: {replicas: 9}") })
		}, "UnsettledAnnotationMissing Unsettled/Closed Ended Unsettled"},

		{"expired", func(s *story) *story { return stored(s).after(length) }, "Unsettled Unsettled/Expired Unsettled"},
		{"undone after expiry, unseen", func(s *story) *story { return stored(s).after(length).seeEngines(3, "12") }, "Settled Reverted/Expired Unsettled Reverted"},
		{"undone after a close", func(s *story) *story {
			return stored(s).apply(breakglass.Closed{By: "responder"}).engineSends(hold.Undone, false).seeEngines(3, "12")
		}, "Settled Reverted/Closed Unsettled Reverted"},
		{"Flux would delete it to undo it", func(s *story) *story {
			return stored(s).after(length).engineSends(hold.Undone, true).apply(breakglass.UndoRefused{Object: checkout})
		}, "Unsettled Unsettled/Irreversible Unsettled"},

		{"Synced alone", func(s *story) *story { return stored(s).ownerReports(gitops.Synced, true, false) }, "Open Held/WindowOpen"},
		{"Synced, but never seen stored", func(s *story) *story { return s.after(soon).ownerReports(gitops.Synced, true, true) }, "Open Held/WindowOpen?"},
		{"Synced, live and compared", func(s *story) *story { return stored(s).ownerReports(gitops.Synced, true, true) }, "Open InGit/Committed def"},
		{"Synced on a held dry run", func(s *story) *story {
			return stored(s).engineSends(hold.Kept, true).ownerReports(gitops.Synced, true, true)
		}, "Open Held/WindowOpen"},
		{"the engine's own value", func(s *story) *story {
			return stored(s).engineSends(hold.Adopted, true).ownerReports(gitops.Corrected, true, false)
		}, "Open InGit/Committed abc"},
		{"in a commit that fails", func(s *story) *story {
			return stored(s).engineSends(hold.Adopted, true).after(later).ownerReports(gitops.Declared, false, false)
		}, "Open InGit/Committed abc?"},
		{"and is reverted", func(s *story) *story {
			return stored(s).engineSends(hold.Adopted, true).after(later).ownerReports(gitops.Declared, false, false).engineSends(hold.Kept, true)
		}, "Open Held/WindowOpen"},

		{"unreadable, and replaced", func(s *story) *story {
			return stored(s).engineSends(hold.Replaced, false).after(soon).cannotRead()
		}, "Open Overridden/Committed abc? Overridden"},
		{"which was refused", func(s *story) *story {
			return stored(s).engineSends(hold.Replaced, false).after(soon).cannotRead().see(9, "11").cannotRead()
		}, "Open Held/WindowOpen? Overridden"},
		{"unreadable after a restart", func(s *story) *story {
			return stored(s).apply(breakglass.Unreadable{Object: checkout, StartedAt: s.now})
		}, "Open Held/WindowOpen?"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := test.play(newStory(t)).String(); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestASyncIsAskedForWhereSyncedProvesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		comparedAfter time.Duration
		listing       gitops.Listing
		wouldCorrect  bool
		want          bool
	}{
		"a field that is not compared":          {time.Minute, gitops.Synced, false, true},
		"the same, committed at once":           {0, gitops.Synced, false, true},
		"a comparison that may predate the fix": {0, gitops.Synced, true, true},
		"not Synced":                            {time.Minute, gitops.Declared, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t).see(9, "11").after(test.comparedAfter).ownerReports(test.listing, true, test.wouldCorrect)
			if change := s.record.Status.Changes[0]; change.Outcome != v1alpha1.OutcomeHeld || change.Evidence.AwaitingSync != test.want {
				t.Errorf("got %s with AwaitingSync %t, want Held with %t", change.Outcome, change.Evidence.AwaitingSync, test.want)
			}
		})
	}
}

func TestALossIsLabelledForADay(t *testing.T) {
	s := newStory(t).see(9, "11").after(time.Minute).seeEngines(3, "12")
	lostAt := s.now
	if s.after(length); s.record.Labels[v1alpha1.LabelRecentLoss] != "true" || !breakglass.NextDeadline(s.record, s.now).Equal(lostAt.Add(24*time.Hour)) {
		t.Errorf("the labels are %v, and the next deadline is %v", s.record.Labels, breakglass.NextDeadline(s.record, s.now))
	}
	if s.after(24 * time.Hour); s.record.Labels[v1alpha1.LabelRecentLoss] != "" || !breakglass.NextDeadline(s.record, s.now).IsZero() {
		t.Errorf("a day later, the labels are %v", s.record.Labels)
	}
}

func TestNothingIsRecordedUnderAnEndedOrFullWindow(t *testing.T) {
	s := newStory(t)
	huge := breakglass.Changed{Changes: []v1alpha1.Change{{After: strings.Repeat("x", 1<<20)}}}
	for want, now := range map[string]time.Time{"has just ended": start.Add(length), "is full": start} {
		if _, err := breakglass.Apply(s.record, breakglass.Context{Now: now, Hasher: hasher}, huge); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
