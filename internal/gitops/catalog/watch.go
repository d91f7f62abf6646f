package catalog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"gitonly.dev/gitonly/internal/object/fields"
)

// CRDs is the kind of CustomResourceDefinitions. Each digest is the value true.
var CRDs = Kind{
	Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Resource: "customresourcedefinitions",
	Versions: []string{"v1"}, MetadataOnly: true, Digest: func(*fields.Object) any { return true },
}

// Watcher keeps a catalog current, and follows custom kinds as their CRDs come and go.
type Watcher struct {
	Source  *Source
	Catalog *Catalog
	Kinds   []Kind
	// OnError hears of each failed list or watch. All are retried.
	OnError func(error)

	unreadable sync.Map // resources whose CRD serves no version
	lapses     lapses
}

// LastBehind is the latest moment at which changes of some kind were not arriving.
func (w *Watcher) LastBehind() time.Time { return w.lapses.latest(time.Now()) }

// Start runs until the context ends.
func (w *Watcher) Start(ctx context.Context) error {
	var running wait.Group
	for _, kind := range w.all() {
		running.Start(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) { w.followWhileInstalled(ctx, kind) }, 250*time.Millisecond)
		})
	}
	running.Wait()
	return nil
}

// NeedLeaderElection is false: every replica judges writes.
func (*Watcher) NeedLeaderElection() bool { return false }

// Synced names a kind that is installed but not yet in the catalog.
func (w *Watcher) Synced() error {
	for _, kind := range w.all() {
		_, served := w.Catalog.Serves(kind.Key("", ""))
		if _, unreadable := w.unreadable.Load(kind.Resource); !served && !unreadable && w.installed(kind) {
			return fmt.Errorf("%s have not been listed yet", kind.Resource)
		}
	}
	return nil
}

func (w *Watcher) all() []Kind { return append([]Kind{CRDs}, w.Kinds...) }

func (w *Watcher) installed(kind Kind) bool {
	return !kind.Custom || Get[bool](w.Catalog, CRDs.Key("", kind.Resource+"."+kind.Group))
}

func (w *Watcher) followWhileInstalled(ctx context.Context, kind Kind) {
	if !w.installed(kind) {
		if _, served := w.Catalog.Serves(kind.Key("", "")); served {
			w.Catalog.replace(kind, "", nil)
		}
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lapse, catchUp := func() { w.lapses.begin(kind.Resource, time.Now()) }, func() { w.lapses.end(kind.Resource, time.Now()) }
	lapse()
	defer catchUp()
	go wait.UntilWithContext(ctx, func(context.Context) {
		if !w.installed(kind) {
			cancel()
		}
	}, time.Second)

	// A new CRD takes a moment to be served, and one may serve no version at all.
	var version string
	retry := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Steps: 8, Cap: 10 * time.Second}.DelayFunc()
	if retry.Until(ctx, true, true, func(ctx context.Context) (found bool, _ error) {
		var err error
		if version, err = w.Source.servedVersion(ctx, kind); errors.Is(err, errNotServed) {
			w.unreadable.Store(kind.Resource, true)
			catchUp()
			return false, nil
		}
		return w.report(ctx, kind, err) == nil, nil
	}) != nil {
		return
	}

	// An upgrade of the engine can remove the version. Start then calls this again, which finds the one that is served.
	check := func(ctx context.Context, err error) error {
		if apierrors.IsNotFound(err) {
			cancel()
		}
		return w.report(ctx, kind, err)
	}
	reflector := cache.NewReflectorWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := w.Source.list(ctx, kind, version, options)
			return list, check(ctx, err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := w.Source.watch(ctx, kind, version, options)
			if err != nil {
				lapse()
			} else if events = (noticedWatch{events, lapse}); options.SendInitialEvents == nil {
				catchUp()
			}
			if options.SendInitialEvents != nil && !apierrors.IsNotFound(err) {
				return events, err // An older server refuses this, and the reflector then lists instead.
			}
			return events, check(ctx, err)
		},
	}, nil, store{w.Catalog, kind, version, catchUp}, cache.ReflectorOptions{Name: kind.Resource, TypeDescription: kind.Kind})
	reflector.WatchListPageSize = pageSize
	reflector.RunWithContext(ctx)
}

func (w *Watcher) report(ctx context.Context, kind Kind, err error) error {
	if err != nil && ctx.Err() == nil {
		w.OnError(fmt.Errorf("watching %s: %w", kind.Resource, err))
	}
	return err
}

// store lets a reflector write one kind into a catalog.
type store struct {
	catalog *Catalog
	kind    Kind
	version string
	// onListed is called once the catalog has all objects.
	onListed func()
}

func (s store) Add(item any) error { return s.Update(item) }

func (s store) Update(item any) error {
	if e, ok := item.(*entry); ok {
		s.catalog.put(s.kind.Key(e.Namespace, e.Name), e.digest)
	}
	return nil
}

func (s store) Delete(item any) error {
	if e, ok := item.(*entry); ok {
		s.catalog.put(s.kind.Key(e.Namespace, e.Name), nil)
	}
	return nil
}

func (s store) Replace(items []any, _ string) error {
	digests := make(map[Key]any, len(items))
	for _, item := range items {
		if e, ok := item.(*entry); ok {
			digests[s.kind.Key(e.Namespace, e.Name)] = e.digest
		}
	}
	s.catalog.replace(s.kind, s.version, digests)
	s.onListed()
	return nil
}

func (store) Resync() error { return nil }
