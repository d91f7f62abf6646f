package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/evidence"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
)

type object = map[string]any

// version is one version of the incident's only object, a ConfigMap or a Secret.
type version struct {
	number      int
	data        map[string]string
	annotations map[string]string
	// byHand and byEngine have the keys that each owns in managedFields.
	byHand, byEngine map[string]bool
	engineWroteAt    time.Time
	personalWroteAt  time.Time
}

func (v version) clone() version {
	v.data, v.annotations = maps.Clone(v.data), maps.Clone(v.annotations)
	v.byHand, v.byEngine = maps.Clone(v.byHand), maps.Clone(v.byEngine)
	return v
}

// cluster is an API server with a guard in front of it.
type cluster struct {
	t               *testing.T
	mode            mode
	ref             v1alpha1.ObjectRef
	now             time.Time
	stored          version
	rendered, owner *fields.Object

	guardDown bool
	snapshot  admission.Snapshot
	records   []*v1alpha1.BreakGlass
	notices   []breakglass.Notice
	// startedAt is set from a restart until the guard's first look.
	startedAt time.Time
}

func newCluster(t *testing.T, mode mode, kind string, policy admission.Policy) *cluster {
	c := &cluster{
		t: t, mode: mode, now: time.Date(2030, 1, 1, 2, 0, 0, 0, time.UTC),
		ref: v1alpha1.ObjectRef{Version: "v1", Kind: kind, Namespace: "shop", Name: "settings", UID: "uid"},
	}
	settings := config.Default()
	known := ownership.New(catalog.New(), settings, c)
	c.snapshot = admission.Snapshot{
		Cluster: known, Directory: actor.NewDirectory(settings), Filter: filter.New(settings, "gitonly-system", "gitonly"),
		Policy: policy, Windows: c, Hasher: handedit.NewHasher([]byte("key")), PeopleSkipValidation: true,
		Authorize: func(context.Context, actor.User, string, string) (bool, error) { return true, nil },
	}
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) encode(value any) *fields.Object {
	encoded, err := fields.ObjectFrom(value)
	c.must(err)
	return encoded
}

func (c *cluster) manifest(data map[string]string) object {
	metadata := object{"name": c.ref.Name, "namespace": c.ref.Namespace}
	if c.mode == flux {
		metadata["labels"] = object{"kustomize.toolkit.fluxcd.io/name": "shop", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}
	} else {
		metadata["annotations"] = object{"argocd.argoproj.io/tracking-id": "shop:/" + c.ref.Kind + ":shop/settings"}
	}
	return object{"apiVersion": "v1", "kind": c.ref.Kind, "metadata": metadata, "data": data}
}

func (c *cluster) render(v version) *fields.Object {
	doc := c.manifest(v.data)
	for key, value := range v.annotations {
		fields.Annotation(key).Set(doc, value, 0)
	}
	entry := func(manager, operation string, at time.Time, owned map[string]bool) object {
		keys := object{}
		for key := range owned {
			keys["f:"+key] = object{}
		}
		return object{"manager": manager, "operation": operation, "apiVersion": "v1", "time": at.Format(time.RFC3339), "fieldsV1": object{"f:data": keys}}
	}
	managers := []any{entry(c.mode.manager(), c.mode.operation(), v.engineWroteAt, v.byEngine)}
	if len(v.byHand) > 0 {
		managers = append(managers, entry("kubectl-patch", "Update", v.personalWroteAt, v.byHand))
	}
	maps.Copy(doc["metadata"].(object), object{"uid": "uid", "resourceVersion": strconv.Itoa(v.number), "managedFields": managers})
	return c.encode(doc)
}

func (c *cluster) storedObject() *fields.Object {
	if c.rendered == nil || c.rendered.Get("metadata", "resourceVersion").Text() != strconv.Itoa(c.stored.number) {
		c.rendered = c.render(c.stored)
	}
	return c.rendered
}

// write is one request.
type write struct {
	byEngine, dryRun bool
	// refused is set if something after the guard refuses it.
	refused bool
	next    version
}

// send returns what the API server would store, and reports whether the guard admitted it.
func (c *cluster) send(w write) (version, bool) {
	request := &wire.Request{
		UID: "request", Operation: wire.Update, DryRun: w.dryRun, Object: c.ref, Old: c.storedObject(), New: c.render(w.next),
		User: actor.User{Name: "responder"}, FieldManager: "kubectl-patch",
	}
	if w.byEngine {
		request.User, request.FieldManager = actor.User{Name: c.mode.user()}, c.mode.manager()
	}
	c.now = c.now.Add(10 * time.Millisecond)
	switch {
	case c.guardDown && !w.byEngine:
		return c.stored, false
	case !c.guardDown:
		response := c.admit(request)
		if response.Denial != "" {
			return c.stored, false
		}
		if amended := response.Amended; amended != nil {
			w.next.data, w.next.annotations = nil, nil
			c.must(amended.Get("data").Into(&w.next.data))
			w.next.annotations = map[string]string{}
			if annotations := amended.Get("metadata", "annotations"); annotations != nil {
				c.must(annotations.Into(&w.next.annotations))
			}
		}
	}
	if !w.dryRun && !w.refused {
		w.next.number++
		c.stored = w.next
	}
	return w.next, true
}

// admit carries out a plan as the guard does.
func (c *cluster) admit(request *wire.Request) wire.Response {
	snapshot := c.snapshot
	snapshot.Now = c.now
	plan, err := admission.Evaluate(c.t.Context(), admission.Mutate, request, snapshot)
	c.must(err)
	if plan.Window != nil {
		c.apply(plan.Window.Record, c.records, plan.Window.Events...)
	}
	c.learn(plan.Evidence)
	return plan.Response
}

func (c *cluster) learn(events []breakglass.Event) {
	view := c.Cached(c.ref, c.now)
	for _, record := range view.Watching() {
		c.apply(record, view.Records, events...)
	}
}

// apply stores the result as JSON, so that times lose what a real record's lose.
func (c *cluster) apply(record *v1alpha1.BreakGlass, others []*v1alpha1.BreakGlass, events ...breakglass.Event) {
	at := slices.IndexFunc(c.records, func(other *v1alpha1.BreakGlass) bool { return breakglass.Same(record, other) })
	if at < 0 {
		at, c.records = len(c.records), append(slices.Clone(c.records), record)
	}
	next, err := breakglass.Apply(c.records[at], breakglass.Context{Now: c.now, Records: others, Hasher: c.snapshot.Hasher}, events...)
	c.must(err)
	if reflect.DeepEqual(next, c.records[at]) {
		return
	}
	c.notices = append(c.notices, breakglass.Notices(c.records[at], next)...)
	encoded, err := json.Marshal(next)
	c.must(err)
	c.records = slices.Clone(c.records)
	c.records[at] = &v1alpha1.BreakGlass{}
	c.must(json.Unmarshal(encoded, c.records[at]))
}

// wait lets time pass, with the reconcilers looking as often as the records ask them to.
func (c *cluster) wait(length time.Duration) {
	for end := c.now.Add(length); c.now.Before(end); {
		delay := length
		if !c.guardDown {
			delay = cmp.Or(c.reconcile(), length)
		}
		c.now = c.now.Add(min(delay, end.Sub(c.now)))
	}
}

func (c *cluster) reconcile() time.Duration {
	for _, record := range c.records {
		if record.Status.State == v1alpha1.StateUnsettled || record.Status.State != record.StateAt(c.now) {
			c.apply(record, c.records)
		}
	}
	if len(c.Cached(c.ref, c.now).Watching()) == 0 {
		return 0
	}
	reader, readable := evidence.NewReader(c.snapshot.Cluster, c.Cached(c.ref, c.now), c.snapshot.Hasher), c.ref.Kind != "Secret"
	if readable {
		c.learn(reader.Stored(c.t.Context(), gitops.Subject{Ref: c.ref, Old: c.storedObject()}))
	} else {
		c.learn(reader.Unreadable(c.startedAt))
	}
	c.startedAt = time.Time{}
	return c.Cached(c.ref, c.now).NextLook(readable)
}

func (c *cluster) setOwner(owner object) {
	c.owner = c.encode(owner)
	c.snapshot.Cluster.Catalog.Add(ownership.Kinds(), c.owner)
}

func (c *cluster) Read(_ context.Context, resource schema.GroupVersionResource, _, name string) (*fields.Object, error) {
	if name != "shop" {
		return nil, fmt.Errorf("the model has no %s %s", resource.Resource, name)
	}
	return c.owner, nil
}

func (c *cluster) Cached(ref v1alpha1.ObjectRef, now time.Time) breakglass.View {
	return breakglass.View{Object: ref, Now: now, Records: c.records}
}

func (*cluster) Refresh(_ context.Context, cached breakglass.View) (breakglass.View, error) {
	return cached, nil
}
