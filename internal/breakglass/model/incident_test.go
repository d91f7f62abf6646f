package model

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/policy/opa"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/slice"
)

const (
	incidents     = 1000
	stepsInEach   = 8
	windowLength  = 20 * time.Minute
	rightWithin   = 30 * time.Second
	unrelatedKey  = "other"
	reasonForTest = "an incident"
)

var keys = []string{"a", "b"}

func TestEveryRecordOfAThousandRandomIncidentsIsTrue(t *testing.T) {
	policy, err := opa.Compile(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	seen, played := map[string]int{}, 0
	for seed := range uint64(incidents) {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) {
			i := newIncident(t, seed, policy)
			i.play()
			played++
			for _, fix := range i.fixes {
				seen[fmt.Sprint(fix.outcome, "/", fix.cause)]++
			}
		}) {
			return
		}
	}
	t.Log(seen)
	for _, ending := range []string{
		"Held/WindowOpen", "Unsettled/Expired", "Unsettled/Closed", "InGit/Committed", "Overridden/Committed",
		"Reverted/Expired", "Reverted/Closed", "Reverted/Outage", "Reverted/NeverStored", "Reverted/Edited",
	} {
		if played == incidents && seen[ending] < 20 {
			t.Errorf("only %d changes ended as %s, which tests too little", seen[ending], ending)
		}
	}
}

// fix is the true history of one change. It is kept from what is stored, and never from the guard's answers.
type fix struct {
	key, value string
	// inGitBefore is Git's value when the fix was made.
	inGitBefore string
	window      *span
	outcome     v1alpha1.Outcome
	cause       v1alpha1.Cause
	commit      string
}

type span struct {
	end    time.Time
	closed bool
}

type incident struct {
	*engine

	random *rand.Rand
	story  []string
	fixes  []*fix
	window *span
	values int
}

func newIncident(t *testing.T, seed uint64, policy admission.Policy) *incident {
	random := rand.New(rand.NewPCG(seed, 0))
	mode := []mode{clientSide, serverSide, serverSideDiff, flux}[random.IntN(4)]
	kind := []string{"ConfigMap", "ConfigMap", "Secret"}[random.IntN(3)]
	i := &incident{random: random, engine: &engine{cluster: newCluster(t, mode, kind, policy), git: map[string]string{}}}
	i.stored = version{number: 1, data: map[string]string{}, annotations: map[string]string{}, byHand: map[string]bool{}, byEngine: map[string]bool{}}
	for _, key := range append(slices.Clone(keys), unrelatedKey) {
		i.git[key] = i.newValue()
	}
	i.commit, i.stored = i.newValue(), i.desired()
	i.sync(false, false)
	i.wait(time.Minute)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("A %s under %s:\n%s\nThe records: %s", kind, mode, strings.Join(i.story, "\n"), i.encode(object{"items": i.records}).Raw())
		}
	})
	return i
}

func (i *incident) play() {
	steps := []func(key string){
		i.fix, i.fix, i.fix, i.refusedFix, i.undo, i.commitNewValue, i.commitFix, i.commitUnrelated, i.refusedCommit,
		i.selfHeal, i.outage, i.outage, i.expire, i.close,
	}
	i.fix(keys[0])
	for range stepsInEach {
		// Some steps follow each other before the guard has drawn its conclusions.
		if i.random.IntN(4) == 0 {
			i.tell("at once")
			i.wait(2 * time.Second)
		} else {
			i.check()
		}
		steps[i.random.IntN(len(steps))](keys[i.random.IntN(len(keys))])
	}
	i.check()
}

func (i *incident) tell(format string, args ...any) {
	i.story = append(i.story, i.now.Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (i *incident) newValue() string {
	i.values++
	return fmt.Sprintf("v%03d", i.values)
}

func (i *incident) isOpen() bool {
	return i.window != nil && !i.window.closed && i.now.Before(i.window.end)
}

func (i *incident) live(key string) []*fix {
	return slice.Without(i.fixes, func(f *fix) bool { return f.key != key || f.outcome.Settled() })
}

func (i *incident) byHand(refused bool, edit func(*version)) {
	next := i.stored.clone()
	next.personalWroteAt = i.now
	edit(&next)
	if _, admitted := i.send(write{refused: refused, next: next}); !admitted {
		i.t.Fatal("the guard denied the responder")
	}
}

func (i *incident) set(key, value string, refused bool) {
	i.byHand(refused, func(next *version) {
		next.data[key], next.byHand[key] = value, true
		delete(next.byEngine, key)
	})
}

func (i *incident) makeFix(key string, refused bool) *fix {
	if !i.isOpen() {
		i.tell("open a window")
		i.byHand(false, func(next *version) {
			next.annotations[v1alpha1.AnnotationBreakGlass], next.annotations[v1alpha1.AnnotationBreakGlassReason] = windowLength.String(), reasonForTest
		})
		i.window = &span{end: i.now.Add(windowLength).Truncate(time.Second)}
	}
	made := &fix{key: key, value: i.newValue(), inGitBefore: i.git[key], window: i.window, outcome: v1alpha1.OutcomeHeld}
	i.tell("set %s to %s; refused: %v", key, made.value, refused)
	i.set(key, made.value, refused)
	i.fixes = append(i.fixes, made)
	return made
}

func (i *incident) fix(key string) { i.makeFix(key, false) }

func (i *incident) refusedFix(key string) {
	refused := i.makeFix(key, true)
	refused.outcome, refused.cause = v1alpha1.OutcomeReverted, v1alpha1.CauseNeverStored
}

func (i *incident) undo(key string) {
	if len(i.live(key)) == 0 {
		return
	}
	refused := i.random.IntN(3) == 0
	i.tell("undo %s by hand; refused: %v", key, refused)
	i.set(key, i.git[key], refused)
	if !refused {
		i.end(key, v1alpha1.OutcomeReverted, v1alpha1.CauseEdited)
	}
}

func (i *incident) end(key string, outcome v1alpha1.Outcome, cause v1alpha1.Cause) {
	for _, ended := range i.live(key) {
		if ended.outcome, ended.cause = outcome, cause; cause == "" {
			ended.cause = ended.window.causeOfEnd()
		}
		if cause == v1alpha1.CauseCommitted {
			ended.commit = i.commit
		}
	}
}

func (s *span) causeOfEnd() v1alpha1.Cause {
	if s.closed {
		return v1alpha1.CauseClosed
	}
	return v1alpha1.CauseExpired
}

func (i *incident) push(key, value string) {
	i.git[key], i.commit = value, i.newValue()
	i.tell("commit %s sets %s to %s", i.commit, key, value)
}

func (i *incident) commitNewValue(key string) {
	i.push(key, i.newValue())
	i.selfHeal(key)
}

func (i *incident) commitUnrelated(key string) {
	i.push(unrelatedKey, i.newValue())
	i.selfHeal(key)
}

// commitFix may need a manual sync, as the product says: under Argo CD, Synced alone can prove too little.
func (i *incident) commitFix(key string) {
	if len(i.live(key)) == 0 {
		return
	}
	i.wait(5 * time.Second)
	i.push(key, i.stored.data[key])
	i.selfHeal(key)
	i.wait(rightWithin)
	if slices.ContainsFunc(i.changes(), func(change *v1alpha1.Change) bool { return change.Evidence.AwaitingSync }) {
		i.tell("sync by hand")
		i.sync(false, true)
		i.wait(rightWithin)
	}
}

// refusedCommit sets a field to a new value or to the fix's, along with something that is refused. It is then reverted.
func (i *incident) refusedCommit(key string) {
	before := maps.Clone(i.git)
	i.git[unrelatedKey] = i.newValue()
	i.push(key, []string{i.newValue(), i.stored.data[key]}[i.random.IntN(2)])
	i.tell("its sync is refused")
	for range 1 + i.random.IntN(3) {
		i.sync(true, false)
		i.wait(time.Duration(i.random.IntN(15)) * time.Second)
	}
	i.git = before
	i.push(key, before[key])
	i.selfHeal(key)
}

// selfHeal also checks the hold, and notes what truly became of each fix.
func (i *incident) selfHeal(string) {
	i.tell("sync")
	i.sync(false, false)
	for key, inGit := range i.git {
		live, want := i.live(key), inGit
		switch {
		case len(live) == 0:
		case inGit == live[len(live)-1].value:
			i.end(key, v1alpha1.OutcomeInGit, v1alpha1.CauseCommitted)
		case inGit != live[0].inGitBefore:
			i.end(key, v1alpha1.OutcomeOverridden, v1alpha1.CauseCommitted)
		case !i.isOpen():
			i.end(key, v1alpha1.OutcomeReverted, "")
		case i.guardDown:
			i.end(key, v1alpha1.OutcomeReverted, v1alpha1.CauseOutage)
		default:
			want = live[len(live)-1].value
		}
		if got := i.stored.data[key]; got != want {
			i.t.Fatalf("after the sync, %s is %s, want %s", key, got, want)
		}
	}
}

func (i *incident) outage(key string) {
	i.tell("the guard stops")
	i.guardDown = true
	i.wait(5 * time.Second)
	[]func(string){func(string) {}, i.selfHeal, i.commitNewValue, i.commitUnrelated}[i.random.IntN(4)](key)
	i.wait(20 * time.Second)
	i.tell("the guard starts")
	i.guardDown, i.startedAt = false, i.now
	i.check()
}

func (i *incident) expire(string) {
	if i.isOpen() {
		i.tell("the window expires")
		i.reconcile()
		i.now = i.window.end.Add(time.Second)
	}
}

func (i *incident) close(string) {
	if i.isOpen() {
		i.tell("close the window")
		i.byHand(false, func(next *version) { delete(next.annotations, v1alpha1.AnnotationBreakGlass) })
		i.window.closed = true
	}
}

func (i *incident) changes() []*v1alpha1.Change { return i.Cached(i.ref, i.now).Changes() }

// check compares the records with the truth. A Secret's may be wrong only where they say that they are
// unconfirmed, and must be right once `status` has shown the Secret to the guard.
func (i *incident) check() {
	i.wait(rightWithin)
	if i.ref.Kind == "Secret" {
		i.compare(true)
		i.tell("status")
		i.send(write{dryRun: true, next: i.stored.clone()})
	}
	i.compare(false)
}

func (i *incident) compare(mayBeUnconfirmed bool) {
	changes := i.changes()
	if len(changes) != len(i.fixes) {
		i.t.Fatalf("%d changes are recorded, and %d were made", len(changes), len(i.fixes))
	}
	for n, truth := range i.fixes {
		switch {
		case truth.outcome.Settled():
		case i.isOpen():
			truth.outcome, truth.cause = v1alpha1.OutcomeHeld, v1alpha1.CauseWindowOpen
		default:
			truth.outcome, truth.cause = v1alpha1.OutcomeUnsettled, truth.window.causeOfEnd()
		}
		change := changes[n]
		// A Secret's change that an outage has hidden may have been stored or not, and stays unconfirmed.
		hidden := i.ref.Kind == "Secret" && change.Evidence.AwaitingStorage && change.Outcome.Settled() && truth.outcome.Settled()
		if (mayBeUnconfirmed || hidden) && change.Unconfirmed {
			continue
		}
		got, want := fmt.Sprint(change.Outcome, " ", change.Cause, " ", change.Commit), fmt.Sprint(truth.outcome, " ", truth.cause, " ", truth.commit)
		if got != want || change.Unconfirmed {
			i.t.Fatalf("setting %s to %s is recorded as %q (unconfirmed: %v), and was %q", truth.key, truth.value, got, change.Unconfirmed, want)
		}
		told := func(notice breakglass.Notice) bool { return notice.Reason == "BreakGlassLost" }
		if truth.cause == v1alpha1.CauseOutage && !slices.ContainsFunc(i.notices, told) {
			i.t.Fatal("a fix was lost in an outage, and no Event says so")
		}
	}
}
