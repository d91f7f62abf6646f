package notify

import (
	"errors"
	"net/http"
	"testing"
	"time"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func messageAt(offset time.Duration, name any) message {
	return newMessage("test", now.Add(offset), data{}, name)
}

func TestEachMessageIsDueUntilItIsFinishedHoweverLongThatTakes(t *testing.T) {
	tooEarly, old, older := messageAt(-100*time.Hour, 0), messageAt(-10*time.Hour, 1), messageAt(-20*time.Hour, 2)
	all := []message{tooEarly, old, older}
	p := progress{Floor: now.Add(-50 * time.Hour)}
	for _, want := range []message{older, old} {
		due := p.due(all)
		if len(due) == 0 || due[0].key != want.key {
			t.Fatalf("due are %v, want %v first", due, want)
		}
		p.finish(due[:1], due[1:], now)
	}
	late := messageAt(-time.Minute, "its record arrived late")
	if due := p.due(append(all, late)); len(due) != 1 || due[0].key != late.key || len(p.Done) != 0 {
		t.Errorf("due are %v, and %d are remembered", due, len(p.Done))
	}
}

func TestWhatIsRememberedOfABusyHourIsBoundedAndNothingRepeats(t *testing.T) {
	var all []message
	for i := range mostRemembered + 500 {
		all = append(all, messageAt(-time.Duration(i)*time.Second/2, i))
	}
	p := progress{Floor: now.Add(-time.Hour)}
	if p.finish(all, nil, now); len(p.Done) > mostRemembered || len(p.due(all)) > 0 {
		t.Errorf("%d are remembered, and %d are due again", len(p.Done), len(p.due(all)))
	}
}

func TestADeadReceiversQueueKeepsOnlyTheNewest(t *testing.T) {
	var newestFirst []message
	for i := range queueLimit + 7 {
		newestFirst = append(newestFirst, messageAt(-time.Duration(i)*time.Hour, i))
	}
	var p progress
	dropped := p.dropSurplus(p.due(newestFirst))
	if left := p.due(newestFirst); dropped != 7 || len(left) != queueLimit || left[0].key != newestFirst[queueLimit-1].key {
		t.Errorf("%d were dropped, and %d are left", dropped, len(left))
	}
}

func TestOneNamespacesFloodDropsNoMessageOfAnother(t *testing.T) {
	lostFix := messageAt(-10*time.Hour, "a lost fix")
	lostFix.namespace = "shop"
	all := []message{lostFix}
	for i := range 3 * mostRemembered {
		all = append(all, messageAt(-time.Duration(i)*time.Second, i))
	}
	var p progress
	p.dropSurplus(p.due(all))
	if left := p.due(all); len(left) != queueLimit || left[0].key != lostFix.key || len(p.Done) > 0 {
		t.Errorf("%d are left, first %v, and %d are remembered", len(left), left[0], len(p.Done))
	}
}

func TestWhenAFailedMessageIsTriedAgain(t *testing.T) {
	down := errors.New("connection refused")
	for name, c := range map[string]struct {
		failure  error
		attempts int
		wait     time.Duration
		giveUp   bool
	}{
		"at first":                {down, 1, time.Second, false},
		"then ever more slowly":   {down, 4, 8 * time.Second, false},
		"but for ever":            {down, 100, longestBackoff, false},
		"when the receiver says":  {&refusalError{http.StatusTooManyRequests, 20 * time.Minute}, 1, 20 * time.Minute, false},
		"with a revoked token":    {&refusalError{status: http.StatusForbidden}, 100, longestBackoff, false},
		"not if it is called bad": {&refusalError{status: http.StatusBadRequest}, attemptsIfRefused, 16 * time.Second, true},
	} {
		var p progress
		var giveUp bool
		for range c.attempts {
			giveUp = p.attempted(c.failure, now)
		}
		if wait := p.NotBefore.Sub(now); wait != c.wait || giveUp != c.giveUp {
			t.Errorf("%s: it waits %s, and gives up: %t", name, wait, giveUp)
		}
	}
}
