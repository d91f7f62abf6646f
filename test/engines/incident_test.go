package engines

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// history is the truth about one field, kept by the test as it acts.
type history struct {
	ref string
	// pathPart picks the field's changes from the records, and patch sets it, by hand or in Git.
	pathPart, patch string
	read            func(*standin.Object) string

	// git is empty while Git does not have the field.
	git, live string
	changes   []trueChange
}

type trueChange struct {
	fate
	commit string
	// windowEnd is how the window ended that the change was made under.
	windowEnd v1alpha1.Cause
	// liveInCut and endedInCut are about a cut link. The spoke has then missed commits, and may name none.
	liveInCut, endedInCut bool
}

func (c trueChange) String() string { return strings.TrimSpace(c.fate.String() + " " + c.commit) }

func (h *history) isLive() bool {
	return slices.ContainsFunc(h.changes, func(change trueChange) bool { return !change.outcome.Settled() })
}

// end gives a fate to the changes that make up the live value.
func (h *history) end(f fate, commit string) {
	for i, change := range h.changes {
		if change.outcome.Settled() {
			continue
		}
		change.fate, change.commit = f, commit
		if f.cause == v1alpha1.CauseClosed || f.cause == v1alpha1.CauseExpired {
			change.windowEnd = cmp.Or(change.windowEnd, f.cause)
			change.cause = change.windowEnd
		}
		h.changes[i] = change
	}
}

func newHistories() []*history {
	at := func(path ...string) func(*standin.Object) string {
		return func(object *standin.Object) string { return standin.Field(object, path...) }
	}
	env := func(name string) func(*standin.Object) string {
		return func(object *standin.Object) string {
			deployment := &appsv1.Deployment{}
			if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, deployment) != nil {
				return "unreadable"
			}
			_, value, _ := strings.Cut(describe(deployment)+" ", " "+name+"=")
			value, _, _ = strings.Cut(value, " ")
			return value
		}
	}
	envPatch := func(name string) string {
		return `"spec": {"template": {"spec": {"containers": [{"name": "app", "env": [{"name": "` + name + `", "value": "%s"}]}]}}}`
	}
	secret := func(object *standin.Object) string {
		value, _ := base64.StdEncoding.DecodeString(standin.Field(object, "data", "api-key")) // The API server has checked it.
		return string(value)
	}
	histories := []*history{
		{ref: "Deployment/checkout", pathPart: "replicas", patch: `"spec": {"replicas": %s}`, read: at("spec", "replicas"), git: "3"},
		{ref: "Deployment/checkout", pathPart: "BANNER", patch: envPatch("BANNER"), read: env("BANNER"), git: "checkout"},
		{ref: "Deployment/checkout", pathPart: "DEBUG", patch: envPatch("DEBUG"), read: env("DEBUG")},
		{ref: "ConfigMap/checkout", pathPart: "timeout", patch: `"data": {"timeout": "%s"}`, read: at("data", "timeout"), git: "5s"},
		{ref: "Secret/checkout", pathPart: "api-key", patch: `"stringData": {"api-key": "%s"}`, read: secret, git: "example-value-one"},
	}
	for _, h := range histories {
		h.live = h.git
	}
	return histories
}

// incident is an emergency in which things happen at random. Its window is on the namespace.
type incident struct {
	*emergency
	way    way
	random *rand.Rand
	fields []*history
	// serviceType is only ever changed in writes that a quota refuses.
	serviceType *history

	isOpen bool
	// values counts the values that have been used, so that each is new.
	values int
	// undoCommit updates the truth for a git revert of the latest commit. It is nil if that has no plain result.
	undoCommit func()
}

func newIncident(t *testing.T, w way, deploy deployer, random *rand.Rand) *incident {
	t.Helper()
	s := deploy(w, t, quietShop(t, "Deployment/checkout", "Secret/checkout", "Service/checkout"))
	s.forbidNodePorts(t)
	in := &incident{
		emergency: s.breakGlass(t, "--whole-namespace", "--for=1h"), way: w, random: random, fields: newHistories(), isOpen: true,
		serviceType: &history{
			ref: "Service/checkout", pathPart: "spec.type", live: "ClusterIP",
			read: func(object *standin.Object) string { return standin.Field(object, "spec", "type") },
		},
	}
	in.fix(t)
	return in
}

// step does one thing, and lets the engine react.
func (in *incident) step(t *testing.T) {
	t.Helper()
	steps := []func(*testing.T){in.commitSame, in.commitOther, in.commitUnrelated, in.commitRefused, in.revertCommit}
	if in.isOpen {
		steps = append(steps, in.fix, in.fix, in.fix, in.fix, in.fixRefused, in.fixOverQuota, in.endWindow)
	} else {
		steps = append(steps, in.reopen, in.reopen, in.reopen)
	}
	steps[in.random.IntN(len(steps))](t)
}

// pick prefers a field with a live fix.
func (in *incident) pick() *history {
	choices := slices.Clone(in.fields)
	for _, h := range in.fields {
		if h.isLive() {
			choices = append(choices, h, h, h)
		}
	}
	return choices[in.random.IntN(len(choices))]
}

func (in *incident) newValue() string {
	in.values++
	return strconv.Itoa(10 + in.values)
}

func (in *incident) fix(t *testing.T) {
	h, value := in.fields[in.random.IntN(len(in.fields))], in.newValue()
	t.Logf("The responder sets %s to %s.", h.pathPart, value)
	if h.pathPart == "replicas" {
		in.kubectl(t, "scale", h.ref, "--replicas="+value)
	} else {
		in.kubectl(t, "patch", h.ref, "--patch", "{"+fmt.Sprintf(h.patch, value)+"}")
	}
	h.live, h.changes = value, append(h.changes, trueChange{fate: held})
	in.letEngineAct(t)
}

// flawed is a patch that sets a field, and that the later webhook refuses.
func (in *incident) flawed(h *history, word string) string {
	return fmt.Sprintf(`{"metadata": {"labels": {"policy": %q}}, %s}`, word, fmt.Sprintf(h.patch, in.newValue()))
}

func (in *incident) fixRefused(t *testing.T) {
	h := in.pick()
	t.Logf("The responder's write of %s is refused.", h.pathPart)
	wantRefused(t, in.oncall.Kubectl(t, "patch", h.ref, "--patch", in.flawed(h, refusedAlways)), laterRefusal)
	h.changes = append(h.changes, trueChange{fate: neverStored})
	in.letEngineAct(t)
}

func (in *incident) fixOverQuota(t *testing.T) {
	t.Log("The responder's NodePort is over quota.")
	h := in.serviceType
	wantRefused(t, in.oncall.Kubectl(t, "patch", h.ref, "--patch", `{"spec": {"type": "NodePort"}}`), quotaRefusal)
	h.changes = append(h.changes, trueChange{fate: neverStored})
	in.letEngineAct(t)
}

// commit puts a value in Git, and updates the truth for when the engine has stored it.
func (in *incident) commit(t *testing.T, h *history, value string) {
	t.Helper()
	t.Logf("A commit sets %s to %s.", h.pathPart, value)
	in.commitPatch(t, h.ref, "{"+fmt.Sprintf(h.patch, value)+"}")
	in.undoCommit = nil
	if before := h.git; before != "" {
		in.undoCommit = func() { in.gitBrings(t, h, before) }
	}
	in.gitBrings(t, h, value)
}

func (in *incident) gitBrings(t *testing.T, h *history, value string) {
	if value == h.live {
		h.end(inGit, in.repo.Head(t))
	} else {
		h.end(overridden, in.repo.Head(t))
	}
	h.git, h.live = value, value
}

func (in *incident) commitSame(t *testing.T) {
	h := in.pick()
	if !h.isLive() {
		in.commitUnrelated(t)
		return
	}
	added := h.git == ""
	time.Sleep(comparisonLag)
	in.commit(t, h, h.live)
	in.letEngineAct(t)
	if added && in.way.isArgoCD() {
		in.Sync(t) // As status advises.
	}
}

func (in *incident) commitOther(t *testing.T) {
	in.commit(t, in.pick(), in.newValue())
	in.letEngineAct(t)
}

func (in *incident) commitUnrelated(t *testing.T) {
	ref := in.pick().ref
	t.Logf("A commit changes a label of %s.", ref)
	in.commitPatch(t, ref, `metadata: {labels: {release: "`+in.newValue()+`"}}`)
	in.undoCommit = func() {}
	in.letEngineAct(t)
}

func (in *incident) commitRefused(t *testing.T) {
	h, word := in.pick(), []string{refusedAlways, refusedForReal}[in.random.IntN(2)]
	t.Logf("A commit of %s is refused (%s), and reverted.", h.pathPart, word)
	in.commitPatch(t, h.ref, in.flawed(h, word))
	in.NoticeRefusal(t)
	in.repo.Git(t, "revert", "--no-edit", "HEAD")
	in.undoCommit = nil
	in.letEngineAct(t)
}

func (in *incident) revertCommit(t *testing.T) {
	if in.undoCommit == nil {
		in.commitOther(t)
		return
	}
	t.Log("The latest commit is reverted.")
	in.repo.Git(t, "revert", "--no-edit", "HEAD")
	in.undoCommit()
	in.undoCommit = nil
	in.letEngineAct(t)
}

func (in *incident) endWindow(t *testing.T) {
	ending := afterClose
	if in.random.IntN(2) == 0 {
		t.Log("The responder closes the window.")
		in.kubectl(t, "gitonly", "close", "--whole-namespace", "--yes")
	} else {
		t.Log("The window expires.")
		in.expire(t, "namespace/"+in.name)
		ending = afterExpiry
	}
	in.isOpen = false
	in.holdLapses(t, ending, fate{v1alpha1.OutcomeUnsettled, ending.cause})
}

func (in *incident) reopen(t *testing.T) {
	t.Log("The responder opens another window.")
	in.open(t, "--whole-namespace", "--for=1h")
	in.isOpen = true
	for _, h := range in.fields {
		h.end(held, "")
	}
	in.fix(t)
}

// outage costs no fix, unless an admin lets a sync through.
func (in *incident) outage(t *testing.T, meet meeting) {
	meet(sharedGuard.Stop)
	letThrough := in.random.IntN(2) == 0
	t.Logf("The guard is down. An admin lets syncs through: %t.", letThrough)
	if letThrough {
		in.letSyncThrough(t, "deployment/checkout", "configmap/checkout", "secret/checkout", "service/checkout")
	}
	if h := in.pick(); in.random.IntN(3) == 0 {
		in.commit(t, h, in.newValue())
		for i := 0; letThrough && i < len(h.changes); i++ {
			h.changes[i].commit = "" // No guard saw which commit it was.
		}
	}
	in.Attempt(t)
	if letThrough {
		if in.SyncAgain(t); in.isOpen {
			in.holdLapses(t, lostInOutage, held)
		}
	}
	meet(sharedGuard.Start)
	t.Log("The guard is back.")
	in.Recover(t)
	in.letEngineAct(t)
}

// linkIsCut costs no fix. What Git brings meanwhile is stored, but the spoke cannot know from which commit.
func (in *incident) linkIsCut(t *testing.T, meet meeting) {
	link := sharedLink(t)
	meet([]func(cluster.T){link.Freeze, func(cluster.T) { link.Kill() }}[in.random.IntN(2)])
	t.Log("The link is cut.")
	// Half of the incidents act while the spoke cannot know that yet.
	time.Sleep(time.Duration(in.random.IntN(2)) * 25 * time.Second)
	in.noteLiveInCut()
	in.step(t)
	in.noteLiveInCut()
	for _, h := range in.fields {
		for i, change := range h.changes {
			h.changes[i].endedInCut = change.liveInCut && change.outcome.Settled()
		}
	}
	cluster.Must(t, in.untruth(t))
	meet(func(t cluster.T) {
		link.Thaw(t)
		link.Start(t)
		in.waitForHeartbeat(t)
	})
	t.Log("The link is back.")
	time.Sleep(breakglass.StorageDelay) // Until then, a write that the guard notices may be one from before.
}

func (in *incident) noteLiveInCut() {
	for _, h := range in.fields {
		for i := range h.changes {
			h.changes[i].liveInCut = h.changes[i].liveInCut || !h.changes[i].outcome.Settled()
		}
	}
}

// untruth names the changes that the record has settled in a way that they were not.
func (in *incident) untruth(t *testing.T) error {
	t.Helper()
	var wrong []error
	for _, h := range in.fields {
		for i, change := range in.changes(t, h.pathPart) {
			if truth := h.changes[i]; change.Outcome.Settled() && (change.Outcome != truth.outcome || !strings.HasSuffix(change.Commit, truth.commit) && change.Commit != "") {
				wrong = append(wrong, fmt.Errorf("a change of %s is %s at %q, and in truth %s", h.pathPart, change.Outcome, change.Commit, truth))
			}
		}
	}
	return errors.Join(wrong...)
}

// holdLapses lets the engine bring Git's values back. Whether it removes an addition is up to the engine, so that is looked up.
func (in *incident) holdLapses(t *testing.T, undone, left fate) {
	t.Helper()
	in.Notice(t)
	for _, h := range in.fields {
		if h.git == "" && in.liveValue(t, h) != "" {
			h.end(left, "")
		} else {
			h.end(undone, "")
			h.live = h.git
		}
	}
	in.letEngineAct(t)
}

// letEngineAct returns when the engine has acted on the latest commit, and has tried to heal whatever it sees as drift.
func (in *incident) letEngineAct(t *testing.T) {
	t.Helper()
	in.Notice(t)
	cluster.Eventually(t, func() error { return in.liveError(t) })
	if slices.ContainsFunc(in.fields, func(h *history) bool { return h.git != "" && h.git != h.live }) {
		in.Heal(t)
	}
}

func (in *incident) liveValue(t *testing.T, h *history) string {
	t.Helper()
	kind, name, _ := strings.Cut(h.ref, "/")
	apiVersion := "v1"
	if kind == "Deployment" {
		apiVersion = "apps/v1"
	}
	object, err := in.get(t, apiVersion, kind, in.name, name)
	cluster.Must(t, err)
	return h.read(object)
}

func (in *incident) liveError(t *testing.T) error {
	t.Helper()
	var wrong []error
	for _, h := range append(slices.Clone(in.fields), in.serviceType) {
		if got := in.liveValue(t, h); got != h.live {
			wrong = append(wrong, fmt.Errorf("%s is %q, want %q", h.pathPart, got, h.live))
		}
	}
	return errors.Join(wrong...)
}

// recordError compares every recorded change with the truth. Only a Secret's may be unconfirmed.
func (in *incident) recordError(t *testing.T) error {
	t.Helper()
	var wrong []error
	all := in.changes(t, "")
	for _, h := range append(slices.Clone(in.fields), in.serviceType) {
		recorded := slices.DeleteFunc(slices.Clone(all), func(change v1alpha1.Change) bool { return !strings.Contains(change.Path, h.pathPart) })
		if !slices.EqualFunc(recorded, h.changes, func(change v1alpha1.Change, truth trueChange) bool {
			// If an earlier commit may have had the value too, the record names none.
			isInDoubt := change.Commit == "" && change.Evidence.MaybeIn != "" && !strings.HasSuffix(change.Evidence.MaybeIn, truth.commit)
			isInDoubt = isInDoubt || change.Commit == "" && (truth.endedInCut || truth.liveInCut && truth.fate == inGit)
			return fate{change.Outcome, change.Cause} == truth.fate && (strings.HasSuffix(change.Commit, truth.commit) || isInDoubt) &&
				(!change.Unconfirmed || change.Object.Kind == "Secret")
		}) {
			wrong = append(wrong, fmt.Errorf("the changes of %s are %v, and in truth %+v", h.pathPart, fatesOf(recorded), h.changes))
		}
	}
	return errors.Join(wrong...)
}

func (in *incident) waitUntilTrue(t *testing.T) {
	t.Helper()
	var looked time.Time
	cluster.EventuallyWithin(t, recordDelay, func() error {
		err := in.recordError(t)
		// The guard cannot read a Secret, and status shows it one.
		if err != nil && strings.Contains(err.Error(), "api-key") && time.Since(looked) > 5*time.Second {
			in.kubectl(t, "gitonly", "status")
			looked, err = time.Now(), in.recordError(t)
		}
		return err
	})
	cluster.Must(t, in.liveError(t))
}
