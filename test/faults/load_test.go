package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// pace bounds the load: each writer has one write in flight, and pauses after it.
const pace = 50 * time.Millisecond

// load is people, engines, a controller and a responder, all writing at once.
type load struct {
	*world
	t       *testing.T
	writers []*writer
	stop    func()
	// apiServerDown excuses failures in which no webhook had a part.
	apiServerDown atomic.Bool

	// openings and fixes are the reasons and values of the responder's admitted writes.
	openings, fixes []string
}

type writer struct {
	name string
	// write returns nil if the write ended as it would with no fault.
	write             func(ctx context.Context, turn int) error
	normal, disturbed atomic.Int64
	// first and last are the errors of disturbed writes.
	first, last atomic.Pointer[error]
}

// underLoad runs fault between two spells of normal service, and checks what must hold through any fault.
func (w *world) underLoad(t *testing.T, fault func(l *load)) {
	t.Helper()
	cluster.Eventually(t, func() error { return w.openAndFix(t.Context(), configMap(w.flux, held), "hotfix") })
	l := w.startLoad(t)
	l.waitForNormalService()
	fault(l)
	l.waitForNormalService()
	l.stop()

	for _, writer := range l.writers {
		t.Logf("%s: %d writes as usual, %d disturbed. %s", writer.name, writer.normal.Load(), writer.disturbed.Load(), writer.describeDisturbances())
	}
	l.checkNoEditWasStored()
	l.checkNoWindowRecordWasLost()
	w.flux.SyncObject(t, "ConfigMap/"+held)
	w.checkValue(t, configMap(w.flux, held), "hotfix")
}

func (w *world) startLoad(t *testing.T) *load {
	l := &load{world: w, t: t}
	l.writers = []*writer{
		{name: "person", write: l.editByHand},
		{name: "responder", write: l.respond},
		{name: "Argo CD", write: l.releaseWith(w.argo)},
		{name: "Flux", write: l.releaseWith(w.flux)},
		{name: "controller", write: func(ctx context.Context, turn int) error {
			return l.mustPass("a controller", func() error { return setValue(ctx, w.controller, configMap(w.argo, forController), fmt.Sprint(turn)) })
		}},
	}
	var (
		running  sync.WaitGroup
		stopping atomic.Bool
	)
	// A write in flight is left to finish, so that its outcome is known.
	l.stop = func() { stopping.Store(true); running.Wait() }
	t.Cleanup(l.stop)
	for _, writer := range l.writers {
		running.Go(func() {
			for turn := 0; !stopping.Load() && t.Context().Err() == nil; turn++ {
				if err := writer.write(t.Context(), turn); err == nil {
					writer.normal.Add(1)
				} else {
					writer.disturbed.Add(1)
					writer.first.CompareAndSwap(nil, &err)
					writer.last.Store(&err)
				}
				time.Sleep(pace)
			}
		})
	}
	return l
}

// waitForNormalService returns once every writer has had a run of writes with no disturbance.
func (l *load) waitForNormalService() {
	l.t.Helper()
	const run = 2 * responderSteps
	normal, disturbed := map[*writer]int64{}, map[*writer]int64{}
	cluster.Eventually(l.t, func() (waitingFor error) {
		for _, writer := range l.writers {
			if before, seen := disturbed[writer]; !seen || before != writer.disturbed.Load() {
				normal[writer], disturbed[writer] = writer.normal.Load(), writer.disturbed.Load()
			}
			if writer.normal.Load() < normal[writer]+run {
				waitingFor = fmt.Errorf("the writes of the %s are not back to normal. %s", writer.name, writer.describeDisturbances())
			}
		}
		return waitingFor
	})
}

func (w *writer) describeDisturbances() string {
	if err := w.last.Load(); err != nil {
		return fmt.Sprintf("The first: %.300q. The last: %.300q", *w.first.Load(), *err)
	}
	return ""
}

// editByHand takes turns at edits that must never be allowed.
func (l *load) editByHand(ctx context.Context, turn int) error {
	app := []*standin.App{l.argo, l.flux}[turn%2]
	edits := []func() error{
		func() error { return setValue(ctx, l.person, configMap(app, forPerson), "by hand") },
		func() error { return l.person.Delete(ctx, configMap(app, forPerson)) },
		func() error { return scale(ctx, l.person, app, 9) },
		// A window is open there, but not for this person.
		func() error { return setValue(ctx, l.person, configMap(l.flux, held), "by hand") },
	}
	edit := turn / 2 % len(edits)
	err := edits[edit]()
	if err == nil {
		l.t.Errorf("a person's edit number %d was allowed in %s", edit, app.Namespace)
	}
	return refusal(err, denial)
}

func checkout(app *standin.App) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: "checkout"}}
}

func scale(ctx context.Context, writer client.Client, app *standin.App, replicas int) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas))
	return writer.SubResource("scale").Patch(ctx, checkout(app), patch, client.WithSubResourceBody(&autoscalingv1.Scale{}))
}

const responderSteps = 4

// respond opens a window, writes under it, and closes it, again and again. A fault may get a step refused.
func (l *load) respond(ctx context.Context, turn int) (err error) {
	object, value := configMap(l.argo, forResponder), fmt.Sprintf("fix-%d", turn)
	switch turn % responderSteps {
	case 0:
		if err = l.openAndFix(ctx, object, value); err == nil {
			l.openings = append(l.openings, value)
		}
	case responderSteps - 1:
		return l.closeWindow(ctx, object)
	default:
		err = setValue(ctx, l.responder, object, value)
	}
	if err == nil {
		l.fixes = append(l.fixes, value)
	}
	return err
}

func (l *load) releaseWith(app *standin.App) func(context.Context, int) error {
	return func(_ context.Context, turn int) error {
		return l.mustPass(string(app.Engine), func() error { return release(l.t, app, fmt.Sprint(turn)) })
	}
}

func (l *load) mustPass(who string, write func() error) error {
	wasDown := l.apiServerDown.Load()
	err := write()
	if err == nil || l.t.Context().Err() != nil {
		return err
	}
	if excused := (wasDown || l.apiServerDown.Load()) && !strings.Contains(err.Error(), "webhook"); !excused {
		l.t.Errorf("a write by %s failed: %v", who, err)
	}
	return err
}

// checkNoEditWasStored catches an edit whose answer was lost on the way.
func (l *load) checkNoEditWasStored() {
	l.t.Helper()
	for _, app := range []*standin.App{l.argo, l.flux} {
		l.checkValue(l.t, configMap(app, forPerson), fromGit)
		deployment := checkout(app)
		cluster.Must(l.t, l.Client.Get(l.t.Context(), client.ObjectKeyFromObject(deployment), deployment))
		if replicas := *deployment.Spec.Replicas; replicas != 3 {
			l.t.Errorf("checkout in %s was scaled to %d", app.Namespace, replicas)
		}
	}
}

func (l *load) checkNoWindowRecordWasLost() {
	l.t.Helper()
	reasons, values := sets.New[string](), sets.New[string]()
	for _, window := range l.windows(l.t) {
		for _, grant := range window.Spec.Grants {
			reasons.Insert(grant.Reason)
		}
		for _, change := range window.Status.Changes {
			values.Insert(strings.Trim(change.After, `"`))
		}
	}
	if lost := sets.New(l.openings...).Difference(reasons); lost.Len() > 0 {
		l.t.Errorf("these openings were admitted, and are in no record: %v", sets.List(lost))
	}
	if lost := sets.New(l.fixes...).Difference(values); lost.Len() > 0 {
		l.t.Errorf("these fixes were admitted, and are in no record: %v", sets.List(lost))
	}
}
