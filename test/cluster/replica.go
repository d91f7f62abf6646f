package cluster

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Replica is one pod of the guard. Unlike a kubelet, nothing restarts it unasked.
type Replica struct {
	// Name is the pod's.
	Name string
	// Address is the loopback IP address on which it listens.
	Address string

	pod     *pod
	binary  string
	current atomic.Pointer[container]
}

// container is one run of a replica.
type container struct {
	*Process
	ready, stopping atomic.Bool
}

func newReplica(t T, c *Cluster, template *corev1.PodTemplateSpec, binary string) *Replica {
	t.Helper()
	p := newPod(t, c, template)
	return &Replica{Name: p.name, Address: p.address, pod: p, binary: binary}
}

// Process is the replica's latest.
func (r *Replica) Process() *Process { return r.current.Load().Process }

// Ready reports whether the Service sends new connections here.
func (r *Replica) Ready() bool {
	c := r.current.Load()
	return c.ready.Load() && !c.stopping.Load() && c.Running()
}

// Start starts the replica unless it runs, and waits until it is ready.
func (r *Replica) Start(t T) {
	t.Helper()
	r.launch(t)
	r.waitUntilReady(t)
}

// Stop takes the replica out of the Service, and sends it SIGTERM. It must exit well within the pod's grace period.
func (r *Replica) Stop(t T) {
	t.Helper()
	c := r.current.Load()
	if !c.Running() {
		return
	}
	c.stopping.Store(true)
	if err := c.Terminate(time.Duration(*r.pod.spec.TerminationGracePeriodSeconds) * time.Second); err != nil {
		t.Errorf("stopping replica %s: %v", r.Name, err)
	}
}

// Restart is [Replica.Stop], then [Replica.Start].
func (r *Replica) Restart(t T) {
	t.Helper()
	r.Stop(t)
	r.Start(t)
}

// Kill ends the replica at once.
func (r *Replica) Kill() { r.Process().Kill() }

// Freeze makes the replica hang. It stays in the Service until its readiness probe has failed often enough.
func (r *Replica) Freeze(t T) {
	t.Helper()
	Must(t, r.Process().Signal(syscall.SIGSTOP))
}

// Thaw undoes [Replica.Freeze].
func (r *Replica) Thaw(t T) {
	t.Helper()
	Must(t, r.Process().Signal(syscall.SIGCONT))
}

// Log is all that the replica has printed, over all its restarts.
func (r *Replica) Log() string { return r.Process().Log() }

// Endpoint is HOST:PORT for the port named webhook, metrics or health.
func (r *Replica) Endpoint(port string) string { return r.pod.endpoint(intstr.FromString(port)) }

// Metrics scrapes the replica, as someone who may see the names.
func (r *Replica) Metrics(t T) Metrics {
	t.Helper()
	return Scrape(t, "http://"+r.Endpoint("metrics")+"/metrics", r.pod.cluster.scraper)
}

// Probe runs the pod's readiness probe once. Its error holds the replica's answer.
func (r *Replica) Probe(ctx context.Context) error {
	probe := r.pod.container().ReadinessProbe
	ctx, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	_, err := get(ctx, http.DefaultClient, "http://"+r.pod.endpoint(probe.HTTPGet.Port)+probe.HTTPGet.Path)
	return err
}

func (r *Replica) launch(t T) {
	t.Helper()
	if c := r.current.Load(); c != nil && c.Running() {
		return
	}
	Must(t, r.pod.projectVolumes(t.Context()))
	env, args := r.pod.commandLine(t)
	c := &container{Process: r.pod.cluster.spawn(t, r.Name, env, r.binary, args...)}
	r.current.Store(c)
	go r.watchReadiness(c)
	go r.refreshVolumes(c)
}

func (r *Replica) waitUntilReady(t T) {
	t.Helper()
	c := r.current.Load()
	c.WaitUntil(t, func() error { return r.Probe(t.Context()) })
	c.ready.Store(true)
}

func (r *Replica) watchReadiness(c *container) {
	probe := r.pod.container().ReadinessProbe
	var failures int32
	c.every(time.Duration(probe.PeriodSeconds)*time.Second, func() {
		if r.Probe(context.Background()) == nil {
			failures = 0
			c.ready.Store(true)
		} else if failures++; failures >= probe.FailureThreshold {
			c.ready.Store(false)
		}
	})
}

func (r *Replica) refreshVolumes(c *container) {
	c.every(time.Second, func() {
		_ = r.pod.projectVolumes(context.Background()) // Like the kubelet, keep the last content.
	})
}

func (c *container) every(period time.Duration, do func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-c.exited:
			return
		case <-ticker.C:
			do()
		}
	}
}

// cleanUp kills the replica, and fails t if it has ever crashed.
func (r *Replica) cleanUp(t T) {
	r.Kill()
	log := r.Log()
	for _, symptom := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
		if at := strings.Index(log, symptom); at >= 0 {
			t.Errorf("replica %s:\n%.8000s", r.Name, log[at:])
		}
	}
	if t.Failed() {
		t.Logf("the log of replica %s ends:\n%s", r.Name, Tail(log, 15))
	}
}
