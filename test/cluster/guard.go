package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The guard's release, whose name its Deployment and Service share, and its namespace.
const (
	GuardName      = "gitonly"
	GuardNamespace = "gitonly-system"
)

// Values are a chart's values.
type Values = map[string]any

// GuardOptions say what to install. The zero value is this checkout, with the chart's defaults.
type GuardOptions struct {
	Values Values
	// Chart is the path of another chart, or of a packaged one.
	Chart string
	// Binary is the path of another gitonly.
	Binary string
}

// Guard is an installed chart, and what stands in for the kubelet and kube-proxy to run it.
type Guard struct {
	// Notes is what helm install printed.
	Notes string

	cluster    *Cluster
	options    GuardOptions
	valueFiles []string
	template   corev1.PodTemplateSpec
	proxy      *proxy

	mu       sync.Mutex
	replicas []*Replica
	// started also holds the replicas that an upgrade has replaced.
	started []*Replica
	pinned  *Replica
}

// InstallGuard runs helm install, then the replicas until t ends. It returns when the API server reaches them.
func (c *Cluster) InstallGuard(t T, options GuardOptions) *Guard {
	t.Helper()
	options.Chart = cmp.Or(options.Chart, checkoutChart(t))
	g := c.newGuard(t, options)
	g.addValues(t, HostValues())
	g.addValues(t, options.Values)
	g.Notes = g.helm(t, "install", "--create-namespace").Must(t).Stdout
	g.run(t)
	return g
}

// RunGuard is [Cluster.InstallGuard] for a chart that something else has installed, with [HostValues].
func (c *Cluster) RunGuard(t T) *Guard {
	t.Helper()
	g := c.newGuard(t, GuardOptions{})
	g.run(t)
	return g
}

// HostValues are what the chart needs on this machine: only root may listen on port 443.
func HostValues() Values {
	if os.Geteuid() == 0 {
		return Values{}
	}
	return Values{"service": Values{"port": 10443}}
}

func (c *Cluster) newGuard(t T, options GuardOptions) *Guard {
	t.Helper()
	if options.Binary == "" {
		options.Binary = GuardBinary(t)
	}
	c.letScraperIn(t)
	return &Guard{cluster: c, options: options}
}

func (g *Guard) run(t T) {
	t.Helper()
	service := &corev1.Service{}
	Must(t, g.cluster.Client.Get(t.Context(), guardKey, service))
	port := service.Spec.Ports[0]
	g.proxy = startProxy(t, hostPort(service.Spec.ClusterIP, port.Port), func() []string { return g.endpoints(service) })
	t.Cleanup(func() { g.cleanUp(t) })

	deployment := g.deployment(t)
	g.template = deployment.Spec.Template
	for range *deployment.Spec.Replicas {
		g.addReplica(t)
	}
	g.WaitUntilReachable(t)
}

// Upgrade runs helm upgrade with values on top of the earlier ones. If the pods change, they are
// replaced one by one. A new config is on disk when it returns, but the replicas may not have read it yet.
func (g *Guard) Upgrade(t T, values Values) {
	t.Helper()
	g.TryUpgrade(t, values).Must(t)
}

// UpgradeToCheckout is [Guard.Upgrade] from another chart and binary to those of this checkout.
func (g *Guard) UpgradeToCheckout(t T) {
	t.Helper()
	g.options.Chart, g.options.Binary = checkoutChart(t), GuardBinary(t)
	g.template = corev1.PodTemplateSpec{} // A release has a new image, so its pods are always replaced.
	g.Upgrade(t, Values{})
	g.WaitUntilReachable(t)
}

func checkoutChart(t T) string {
	t.Helper()
	return filepath.Join(Root(t), "charts", "gitonly")
}

// TryUpgrade is [Guard.Upgrade] for values that Helm may refuse.
func (g *Guard) TryUpgrade(t T, values Values) Result {
	t.Helper()
	g.addValues(t, values)
	result := g.helm(t, "upgrade")
	if !result.OK() {
		g.valueFiles = g.valueFiles[:len(g.valueFiles)-1]
		return result
	}

	deployment := g.deployment(t)
	wanted := int(*deployment.Spec.Replicas)
	if !equality.Semantic.DeepEqual(g.template, deployment.Spec.Template) {
		g.template = deployment.Spec.Template
		for _, old := range g.Replicas() {
			g.addReplica(t).waitUntilReady(t)
			g.removeReplica(t, old)
		}
	}
	for len(g.Replicas()) < wanted {
		g.addReplica(t).waitUntilReady(t)
	}
	for _, extra := range g.Replicas()[wanted:] {
		g.removeReplica(t, extra)
	}
	for _, replica := range g.Replicas() {
		Must(t, replica.pod.projectVolumes(t.Context()))
	}
	return result
}

// Uninstall runs helm uninstall, and stops the replicas.
func (g *Guard) Uninstall(t T) {
	t.Helper()
	g.cluster.Admin.Helm(t, "uninstall", GuardName, "--namespace", GuardNamespace).Must(t)
	g.Stop(t)
	g.proxy.close()
}

// Replicas are the Deployment's pods, running or not.
func (g *Guard) Replicas() []*Replica {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.replicas)
}

// Kill ends every replica at once.
func (g *Guard) Kill() {
	for _, replica := range g.Replicas() {
		replica.Kill()
	}
}

// Stop ends every replica gracefully.
func (g *Guard) Stop(t T) {
	t.Helper()
	var stopping sync.WaitGroup
	for _, replica := range g.Replicas() {
		stopping.Go(func() { replica.Stop(t) })
	}
	stopping.Wait()
}

// Start starts the replicas that do not run, and returns when the API server reaches them.
func (g *Guard) Start(t T) {
	t.Helper()
	for _, replica := range g.Replicas() {
		replica.launch(t)
	}
	g.WaitUntilReachable(t)
}

// Pin sends all further requests to one replica, or with nil to any that is ready. It closes the API
// server's connections to the others, after the answers that they are waiting for.
func (g *Guard) Pin(replica *Replica) {
	g.mu.Lock()
	g.pinned = replica
	g.mu.Unlock()
	if replica != nil {
		g.proxy.disconnectAllBut(replica.Address)
	}
}

// Address is the webhook Service's, as HOST:PORT.
func (g *Guard) Address() string { return g.proxy.listener.Addr().String() }

// Metrics are those of all running replicas. Summing suits counters. Each replica repeats the gauges.
func (g *Guard) Metrics(t T) Metrics {
	t.Helper()
	var all Metrics
	for _, replica := range g.Replicas() {
		if replica.Process().Running() {
			all = append(all, replica.Metrics(t)...)
		}
	}
	return all
}

// Log is all that any replica has ever printed, one replica after the other.
func (g *Guard) Log() string {
	var log strings.Builder
	for _, replica := range g.everStarted() {
		log.WriteString(replica.Log())
	}
	return log.String()
}

// WaitUntilReachable returns when every replica is ready, and a person's write gets to each webhook that judges people.
func (g *Guard) WaitUntilReachable(t T) {
	t.Helper()
	for _, replica := range g.Replicas() {
		replica.waitUntilReady(t)
	}
	calls := func() float64 { return g.Metrics(t).Sum("gitonly_request_duration_seconds_count") }
	Eventually(t, func() error {
		before, webhooks := calls(), 1.0
		validating := &admissionv1.ValidatingWebhookConfiguration{}
		Must(t, g.cluster.Client.Get(t.Context(), client.ObjectKey{Name: GuardName}, validating))
		if slices.ContainsFunc(validating.Webhooks[0].MatchConditions, func(c admissionv1.MatchCondition) bool { return strings.HasPrefix(c.Name, "a-person") }) {
			webhooks++
		}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
		if err := g.cluster.Client.Patch(t.Context(), namespace, client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll); err != nil {
			return err
		}
		if calls() < before+webhooks {
			return errors.New("the API server does not call the webhooks. The guard's log ends:\n" + Tail(g.Log(), 25))
		}
		return nil
	})
}

var guardKey = client.ObjectKey{Namespace: GuardNamespace, Name: GuardName}

func (g *Guard) deployment(t T) *appsv1.Deployment {
	t.Helper()
	deployment := &appsv1.Deployment{}
	Must(t, g.cluster.Client.Get(t.Context(), guardKey, deployment))
	return deployment
}

func (g *Guard) addValues(t T, values Values) {
	t.Helper()
	content, err := json.Marshal(values)
	Must(t, err)
	g.valueFiles = append(g.valueFiles, "--values="+g.cluster.WriteFile(t, "values-*.json", content))
}

func (g *Guard) helm(t T, verb string, args ...string) Result {
	t.Helper()
	return g.cluster.Admin.Helm(t, slices.Concat([]string{verb, GuardName, g.options.Chart, "--namespace", GuardNamespace}, g.valueFiles, args)...)
}

func (g *Guard) addReplica(t T) *Replica {
	t.Helper()
	replica := newReplica(t, g.cluster, &g.template, g.options.Binary)
	replica.launch(t)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.replicas = append(g.replicas, replica)
	g.started = append(g.started, replica)
	return replica
}

func (g *Guard) removeReplica(t T, replica *Replica) {
	t.Helper()
	replica.Stop(t)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.replicas = slices.DeleteFunc(g.replicas, func(r *Replica) bool { return r == replica })
}

func (g *Guard) everStarted() []*Replica {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.started)
}

// endpoints are where the Service sends new connections.
func (g *Guard) endpoints(service *corev1.Service) []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var endpoints []string
	for _, replica := range g.replicas {
		if replica.pod.selectedBy(service) && (replica == g.pinned || g.pinned == nil && replica.Ready()) {
			endpoints = append(endpoints, replica.pod.endpoint(service.Spec.Ports[0].TargetPort))
		}
	}
	return endpoints
}

func (g *Guard) cleanUp(t T) {
	for _, replica := range g.everStarted() {
		replica.cleanUp(t)
	}
}
