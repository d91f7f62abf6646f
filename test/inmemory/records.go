package inmemory

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/evidence"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
)

func (c *Cluster) asWindow(stored *object) *v1alpha1.BreakGlass {
	record := &v1alpha1.BreakGlass{}
	c.must(json.Unmarshal(c.encode(stored), record))
	return record
}

func (c *Cluster) windows() (all []*v1alpha1.BreakGlass) {
	for _, stored := range c.all() {
		if stored.GetKind() == "BreakGlass" {
			all = append(all, c.asWindow(stored))
		}
	}
	return all
}

func (c *Cluster) storeRecord(kind string, record client.Object) {
	record.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	before, next := c.version, c.decode(c.encode(record))
	c.store(next)
	// A window is named after its target's version, which must not depend on how often the plugin reads.
	c.version = before
	next.SetResourceVersion("1")
}

func (c *Cluster) apply(record *v1alpha1.BreakGlass, events ...breakglass.Event) {
	next, err := breakglass.Apply(record, breakglass.Context{Now: time.Now(), Records: c.windows(), Hasher: hasher}, events...)
	c.must(err)
	c.storeRecord("BreakGlass", next)
}

func (c *Cluster) learn(about v1alpha1.ObjectRef, events ...breakglass.Event) {
	for _, record := range (guardsView{c}).Cached(about, time.Now()).Watching() {
		c.apply(record, events...)
	}
}

// reconcile does at once what the guard's controllers and the engines would do in a while.
func (c *Cluster) reconcile() {
	if c.GuardIsDown {
		return
	}
	if coverage := c.objects[key{"coverages", "", v1alpha1.CoverageName}]; coverage != nil {
		fields.Of("status", "lastSeen").Set(coverage.Object, metav1.Now().UTC().Format(time.RFC3339), 0)
	}
	for _, record := range c.windows() {
		for _, watched := range breakglass.Watched(record, time.Now()) {
			c.observe(watched)
		}
	}
	for _, record := range c.windows() {
		c.apply(record, c.stepsOfPause(record)...)
	}
}

func (c *Cluster) observe(ref v1alpha1.ObjectRef) {
	reader := evidence.NewReader(c.known(), guardsView{c}.Cached(ref, time.Now()), hasher)
	if stored := c.objects[key{ref.Resource, ref.Namespace, ref.Name}]; stored == nil {
		c.learn(ref, reader.Missing()...)
	} else {
		c.learn(ref, reader.Stored(c.t.Context(), gitops.Subject{Ref: ref, Old: c.view(stored)})...)
	}
}

// stepsOfPause starts and ends a pause. A rollback succeeds as soon as it may, and a rehearsal finds one new image.
func (c *Cluster) stepsOfPause(record *v1alpha1.BreakGlass) []breakglass.Event {
	pause, asked := record.Spec.Pause, record.Rollback()
	switch {
	case pause == nil:
		return nil
	case !record.OpenAt(time.Now()):
		return []breakglass.Event{breakglass.Resuming{}, breakglass.Resumed{}}
	case asked == nil:
		return []breakglass.Event{breakglass.PauseMarked{}}
	}
	status := v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackSucceeded}
	if pin := pause.Pin(); pin != nil {
		if pinned := c.view(c.objects[key{pin.Object.Resource, pin.Object.Namespace, pin.Object.Name}]); pinned.At(fields.Of(pin.Path...)).Raw() != pin.Value {
			status.Phase = v1alpha1.RollbackRunning
		}
	} else if asked.RehearseOnly {
		checkout := v1alpha1.ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "checkout"}
		status = v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRehearsed, Plan: &v1alpha1.RollbackPlan{
			Namespaces: []string{"shop"},
			Steps:      []v1alpha1.RollbackStep{{Action: v1alpha1.ActionChange, Object: checkout, From: []string{"checkout:2.8.1"}, To: []string{"checkout:2.8.0"}}},
		}}
	}
	return []breakglass.Event{breakglass.PauseMarked{}, breakglass.RollbackSeen{Of: asked, After: record.Status.Rollback.Phase, Status: status}}
}
