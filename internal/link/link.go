// Package link runs on a hub. It mirrors each owner into the spoke that it deploys to, and carries out the pauses that spokes ask for.
//
// The hub pushes, since the engine's path and credentials exist already. A spoke trusts the link, and the link trusts no spoke.
// Each spoke has a goroutine of its own, so one that hangs delays no other. Start reading at Run, and then at spoke.
package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/installs"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/records"
)

const (
	// callTimeout bounds each call but a watch.
	callTimeout = 10 * time.Second
	// The hub is probed every probeEvery. After blindAfter with no answer, the link no longer vouches for its mirrors.
	probeEvery, blindAfter = time.Second, 3 * time.Second
)

// Options are the flags of `gitonly link`.
type Options struct {
	ConfigFile string
	// Namespace and Name are those of the hub's guard.
	Namespace, Name string
}

// Link is safe for concurrent use.
type Link struct {
	Options

	log     *slog.Logger
	hub     client.Client
	source  *catalog.Source
	watcher *catalog.Watcher
	finder  installs.Finder
	// id is the UID of the hub's Namespace kube-system.
	id string

	view atomic.Pointer[view]
	// answeredAt is when the hub last answered a probe.
	answeredAt atomic.Int64
	changes    *dirty[catalog.Key]
	// placed has the spoke that each owner deploys to.
	placed sync.Map
}

// view is what the spokes' goroutines share. Its catalog is live, and the rest is replaced now and then.
type view struct {
	ownership.Cluster

	neighbourhood ownership.Neighbourhood
	// routeIDs are those of all the routes that are known.
	routeIDs map[string]bool
}

// New connects to the hub, and asks it nothing yet.
func New(options Options, connection *rest.Config, log *slog.Logger) (*Link, error) {
	connection = rest.CopyConfig(connection)
	connection.UserAgent, connection.QPS, connection.WarningHandlerWithContext = v1alpha1.LinkManager, -1, rest.NoWarnings{}
	source, err := catalog.NewSource(connection)
	if err != nil {
		return nil, err
	}
	connection.Timeout = callTimeout
	hub, err := client.New(connection, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	return &Link{Options: options, log: log, hub: records.Genuine(hub), source: source, finder: installs.Finder{Client: hub}, changes: newDirty[catalog.Key]()}, nil
}

var scheme = func() *runtime.Scheme {
	known := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(known), v1alpha1.AddToScheme(known)))
	return known
}()

// Ready is nil once the link has read the hub.
func (l *Link) Ready() error {
	if l.view.Load() == nil {
		return errors.New("the hub has not been read yet")
	}
	return nil
}

// Run returns when the context ends. What it has started on the hub then ends by the hub's clock.
func (l *Link) Run(ctx context.Context) {
	var hasher *handedit.Hasher
	l.until(ctx, func() (err error) {
		if l.id, err = clusterID(ctx, l.hub); err == nil {
			hasher, err = l.readHasher(ctx)
		}
		return err
	})
	l.watcher = &catalog.Watcher{Source: l.source, Catalog: catalog.New(), Kinds: exportingKinds(hasher), OnError: func(err error) {
		l.log.ErrorContext(ctx, "watching the hub", "error", err)
	}}
	l.watcher.Catalog.OnChange = func(key catalog.Key, _ any) { l.changes.add(key) }

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { _ = l.watcher.Start(ctx) }) // It does not fail.
	running.Go(func() { wait.UntilWithContext(ctx, l.probe, probeEvery) })

	// A mirror that is deleted proves an orphan, so no spoke is written to before all owners and routes are known.
	d := &dispatcher{Link: l, routes: &routes{Link: l}, spokes: map[v1alpha1.SpokeSpec]*spoke{}, running: &running}
	l.until(ctx, func() error {
		if err := l.watcher.Synced(); err != nil {
			return err
		}
		return d.readHub(ctx)
	})
	d.run(ctx)
}

// until repeats a step until it succeeds or the context ends, and logs each new cause.
func (l *Link) until(ctx context.Context, step func() error) {
	var logged string
	_ = wait.PollUntilContextCancel(ctx, time.Second/4, true, func(context.Context) (bool, error) {
		err := step()
		if err != nil && err.Error() != logged {
			logged = err.Error()
			l.log.InfoContext(ctx, "not ready", "cause", logged)
		}
		return err == nil, nil
	})
}

func clusterID(ctx context.Context, cluster client.Reader) (string, error) {
	var namespace corev1.Namespace
	err := cluster.Get(ctx, client.ObjectKey{Name: "kube-system"}, &namespace)
	return string(namespace.UID), err
}

// readHasher waits for the key that the hub's guard makes. No spoke has it, so none can guess a hidden value.
func (l *Link) readHasher(ctx context.Context) (*handedit.Hasher, error) {
	var secret corev1.Secret
	if err := l.hub.Get(ctx, client.ObjectKey{Namespace: l.Namespace, Name: l.Name + "-hash-key"}, &secret); err != nil {
		return nil, fmt.Errorf("waiting for the guard's key: %w", err)
	}
	return handedit.NewHasher(secret.Data["key"]), nil
}

func (l *Link) probe(ctx context.Context) {
	if _, err := clusterID(ctx, l.hub); err == nil {
		l.answeredAt.Store(time.Now().UnixNano())
	}
}

// seesHub reports whether the catalog can be taken to be current.
func (l *Link) seesHub() bool {
	return time.Since(time.Unix(0, l.answeredAt.Load())) < blindAfter && time.Since(l.watcher.LastBehind()) > blindAfter
}

// readSettings does without a bad setting, as the guard does. The guard reports it.
func (l *Link) readSettings(ctx context.Context) (*config.Config, error) {
	content, err := os.ReadFile(l.ConfigFile)
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	settings, _ := config.Salvage(content)
	return l.finder.Complete(ctx, l.hub, settings)
}

// name is the hub's, for people.
func (l *Link) name() string {
	return cmp.Or(l.view.Load().Config.ClusterName, fmt.Sprintf("%.8s", l.id))
}
