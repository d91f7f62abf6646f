package breakglass_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
)

var (
	shopApp   = &v1alpha1.OwnerRef{Engine: "Flux", Kind: "Kustomization", Namespace: "flux-system", Name: "shop"}
	shopOwner = v1alpha1.ObjectRef{Kind: "Kustomization", Namespace: "flux-system", Name: "shop", UID: "owner"}
	carrier   = v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: "gitonly-app-shop", UID: "carrier"}
	suspended = &v1alpha1.Pause{Object: shopOwner, Fields: []v1alpha1.PauseField{{Object: shopOwner, Path: []string{"spec", "suspend"}, Value: "true"}}}
)

func newPauseStory(t *testing.T, pause *v1alpha1.Pause) *story {
	s := &story{t: t, now: start, record: breakglass.New(v1alpha1.ScopeOwner, carrier, shopApp, "1")}
	return s.grant(pause)
}

func (s *story) grant(pause *v1alpha1.Pause) *story {
	return s.apply(breakglass.Granted{Grant: v1alpha1.Grant{By: "responder", At: metav1.NewTime(s.now), Until: metav1.NewTime(start.Add(length))}, Pause: pause})
}

func (s *story) change(object v1alpha1.ObjectRef, steps ...string) *story {
	return s.apply(breakglass.Changed{Changes: []v1alpha1.Change{{Object: object, Owner: shopApp, At: metav1.NewMicroTime(s.now), Steps: steps}}})
}

func TestADeletionIsHeldOnlyWhileItsAppIsReallyPaused(t *testing.T) {
	for name, test := range map[string]struct {
		story *story
		want  v1alpha1.Outcome
	}{
		"in a plain window":       {newPauseStory(t, nil).change(checkout), v1alpha1.OutcomeUnsettled},
		"before it is read back":  {newPauseStory(t, &v1alpha1.Pause{}).change(checkout), v1alpha1.OutcomeUnsettled},
		"while syncs are dropped": {newPauseStory(t, &v1alpha1.Pause{}).apply(breakglass.PauseMarked{}).change(checkout), v1alpha1.OutcomeHeld},
		"after the pause":         {newPauseStory(t, &v1alpha1.Pause{}).apply(breakglass.PauseMarked{}).change(checkout).after(length), v1alpha1.OutcomeUnsettled},
		"before the suspension":   {newPauseStory(t, suspended).change(checkout), v1alpha1.OutcomeUnsettled},
		"while suspended":         {newPauseStory(t, suspended).change(checkout).change(shopOwner, "f:spec", "f:suspend"), v1alpha1.OutcomeHeld},
	} {
		if got := test.story.record.Status.Changes[0].Outcome; got != test.want {
			t.Errorf("%s, it is %s", name, got)
		}
	}
}

func TestAPauseGivesNoticeAndIsResumedOnlyAfterItsEnd(t *testing.T) {
	s := newPauseStory(t, suspended).change(shopOwner, "f:spec", "f:suspend").apply(breakglass.Resumed{})
	if s.record.Status.ResumedAt != nil || !s.record.Status.Changes[0].PartOfPause {
		t.Errorf("while it is open, the record has %+v", s.record.Status)
	}
	s.after(length-time.Minute).after(time.Minute).apply(breakglass.Resuming{}, breakglass.Resumed{})
	if want := []string{"Resuming", "Expired", "Resumed"}; !slices.Equal(s.reasons, want) {
		t.Errorf("the Events are %q, want %q", s.reasons, want)
	}
}

func TestALateReportOfARollbackIsDropped(t *testing.T) {
	first, second := &v1alpha1.Rollback{At: metav1.NewMicroTime(start)}, &v1alpha1.Rollback{At: metav1.NewMicroTime(start.Add(time.Second))}
	s := newPauseStory(t, &v1alpha1.Pause{Rollback: first})
	seen := func(of *v1alpha1.Rollback, after, phase v1alpha1.RollbackPhase) func() {
		return func() {
			s.apply(breakglass.RollbackSeen{Of: of, After: after, Status: v1alpha1.RollbackStatus{Phase: phase}})
		}
	}
	const pending, running, failed = v1alpha1.RollbackPending, v1alpha1.RollbackRunning, v1alpha1.RollbackFailed
	for i, step := range []struct {
		do   func()
		want v1alpha1.RollbackPhase
	}{
		{seen(first, pending, failed), failed},
		{seen(first, pending, running), failed},
		{func() { s.grant(&v1alpha1.Pause{Rollback: first}) }, failed},
		{func() { s.grant(&v1alpha1.Pause{Rollback: second}) }, pending},
		{seen(first, pending, running), pending},
	} {
		if step.do(); s.record.Status.Rollback.Phase != step.want {
			t.Errorf("after step %d the phase is %s, want %s", i, s.record.Status.Rollback.Phase, step.want)
		}
	}
	if !slices.Equal(s.reasons, []string{"RollbackFailed"}) {
		t.Errorf("the Events are %q", s.reasons)
	}
}

func TestAWindowOnAConfigMapStaysInItsNamespace(t *testing.T) {
	record, elsewhere := newPauseStory(t, nil).record, checkout
	elsewhere.Namespace = "bank"
	if !record.Covers(checkout, shopApp) || record.Covers(elsewhere, shopApp) || record.Covers(checkout, &v1alpha1.OwnerRef{Name: "other"}) {
		t.Error("it does not cover just the app's objects in its namespace")
	}
}

func TestWhatWasCreatedStaysOnRecord(t *testing.T) {
	s, created := newPauseStory(t, nil), []v1alpha1.CreatedObject{{Object: checkout}}
	s.apply(breakglass.Found{Objects: created, At: metav1.NewTime(s.now)}, breakglass.Found{Objects: created, At: metav1.NewTime(s.now)})
	// This search began before the end, so it may have missed something.
	if status := s.after(length).apply(breakglass.Found{At: metav1.NewTime(start)}).record.Status; len(status.Created) != 1 || status.CreatedComplete {
		t.Errorf("the record has %+v", status)
	}
	if s.apply(breakglass.Found{At: metav1.NewTime(s.now), Partial: true}).record.Status.CreatedComplete {
		t.Error("a search that could not list every kind completes the list")
	}
	if status := s.apply(breakglass.Found{At: metav1.NewTime(s.now)}).record.Status; len(status.Created) != 1 || !status.CreatedComplete {
		t.Errorf("after the last search, the record has %+v", status)
	}
}

func TestAPauseThatAHubEndsSoonerGivesNoticeByThatEnd(t *testing.T) {
	hubsEnd := new(metav1.NewTime(start.Add(length - 12*time.Minute)))
	answer := func(phase v1alpha1.RelayPhase, until *metav1.Time) breakglass.Answered {
		return breakglass.Answered{RelayAnswer: v1alpha1.RelayAnswer{ID: "a", RelayStatus: v1alpha1.RelayStatus{Phase: phase, Until: until}}}
	}
	s := newPauseStory(t, &v1alpha1.Pause{Relay: &v1alpha1.Relay{ID: "a"}}).apply(answer(v1alpha1.RelayInEffect, hubsEnd))
	if got, want := breakglass.NextDeadline(s.record, s.now), hubsEnd.Add(-10*time.Minute); !got.Equal(want) {
		t.Errorf("the next deadline is %v, want %v", got, want)
	}
	s.after(length - 13*time.Minute).apply(answer(v1alpha1.RelayAccepted, nil)).apply(answer(v1alpha1.RelayEnded, nil)).after(10 * time.Minute)
	if want := []string{"Resuming", "Resumed"}; !slices.Equal(s.reasons, want) {
		t.Errorf("the Events are %q, want %q", s.reasons, want)
	}
}
