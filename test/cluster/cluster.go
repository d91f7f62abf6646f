package cluster

import (
	"crypto/x509/pkix"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Options choose what a cluster has besides etcd and the API server.
type Options struct {
	// Controllers starts kube-controller-manager, if there is one. See [Cluster.NeedControllers].
	Controllers bool
	// AuditLog makes the API server log every write, at the level Metadata, to [Cluster.AuditLog].
	AuditLog bool
	// APIServerArgs are added to the API server's.
	APIServerArgs []string
	// Routed takes the API server and Services off loopback, so that real pods can reach them. Only a process that is
	// isolated may ask for it.
	Routed *Routed
}

// Routed is a network that the test has made, in a namespace of its own.
type Routed struct {
	Address      netip.Addr
	ServiceRange netip.Prefix
}

// Cluster is a running control plane. It has no nodes, so Pods stay pending.
type Cluster struct {
	// Dir holds keys, kubeconfigs and logs, and is removed with the cluster.
	Dir string
	// Admin is in system:masters. To the guard, that is a person like any other.
	Admin *User
	// Client acts as Admin.
	Client client.Client
	// AuditLog is the path of the API server's audit log, if it keeps one.
	AuditLog string

	network       *network
	authority     *authority
	server        string
	apiServerArgs []string
	apiServer     *Process
	controllers   *Process
	entrance      *proxy
	scraper       *User
}

// Start runs a cluster until t ends.
func Start(t T, options Options) *Cluster {
	t.Helper()
	log.SetLogger(logr.Discard()) // Without one, controller-runtime's client prints a stack trace.
	dir, err := os.MkdirTemp("", "gitonly-cluster-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })

	c := &Cluster{Dir: dir, network: claimNetwork(t), authority: newAuthority(t)}
	etcdHost := c.NewAddress()
	host := etcdHost
	if options.Routed != nil {
		if !IsIsolated() {
			t.Fatalf("a cluster may leave loopback only in a network namespace of its own")
		}
		host = options.Routed.Address.String()
	}
	c.server = "https://" + hostPort(host, 16443)
	c.Admin = c.User(t, "admin", "system:masters")
	c.Client = c.Admin.Client(t)
	c.linkPrograms(t)

	c.configureAPIServer(t, host, c.startEtcd(t, etcdHost), options)
	t.Cleanup(func() {
		if c.apiServer != nil {
			c.apiServer.Kill()
		}
	})
	c.startAPIServer(t)
	if options.Controllers {
		c.startControllers(t)
	}
	return c
}

// RestartAPIServer kills the API server, and returns when a new one is ready.
func (c *Cluster) RestartAPIServer(t T) {
	t.Helper()
	c.apiServer.Kill()
	c.startAPIServer(t)
}

// APIServer is the running kube-apiserver.
func (c *Cluster) APIServer() *Process { return c.apiServer }

// HasControllers reports whether kube-controller-manager runs. setup-envtest does not provide it.
func (c *Cluster) HasControllers() bool { return c.controllers != nil }

// NeedControllers skips t unless kube-controller-manager runs. In CI it fails t instead.
func (c *Cluster) NeedControllers(t T) {
	t.Helper()
	if !c.HasControllers() {
		SkipOutsideCI(t, "this needs kube-controller-manager: put it on PATH or in KUBEBUILDER_ASSETS, or install micromamba")
	}
}

// CreateNamespace creates a Namespace, unless it exists.
func (c *Cluster) CreateNamespace(t T, name string) {
	t.Helper()
	c.ensure(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func (c *Cluster) ensure(t T, object client.Object) {
	t.Helper()
	Must(t, client.IgnoreAlreadyExists(c.Client.Create(t.Context(), object)))
}

// Env is the whole environment of the cluster's programs. Nothing of the user's own kubeconfig, Helm
// settings or proxies is in it.
func (c *Cluster) Env() []string {
	return []string{
		"HOME=" + c.Dir,
		"TMPDIR=" + c.Dir,
		"PATH=" + c.BinDir() + string(os.PathListSeparator) + os.Getenv("PATH"),
	}
}

// BinDir holds kubectl, helm and, once [PluginBinary] has built it, kubectl-gitonly.
func (c *Cluster) BinDir() string { return filepath.Join(c.Dir, "bin") }

func (c *Cluster) linkPrograms(t T) {
	t.Helper()
	Must(t, os.Mkdir(c.BinDir(), 0o750))
	for name, target := range map[string]string{
		"kubectl":         Program(t, "kubectl"),
		"helm":            Program(t, "helm"),
		"kubectl-gitonly": builtPath(Root(t), "kubectl-gitonly"),
	} {
		Must(t, os.Symlink(target, filepath.Join(c.BinDir(), name)))
	}
}

// WriteFile stores content in a new file of the cluster's, and returns its path. A * in pattern makes the name unique.
func (c *Cluster) WriteFile(t T, pattern string, content []byte) string {
	t.Helper()
	file, err := os.CreateTemp(c.Dir, pattern)
	Must(t, err)
	defer file.Close()
	_, err = file.Write(content)
	Must(t, err)
	return file.Name()
}

func (c *Cluster) startEtcd(t T, host string) (url string) {
	t.Helper()
	url, peerURL := "http://"+hostPort(host, 12379), "http://"+hostPort(host, 12380)
	etcd := c.StartProcess(t, "etcd", nil, Program(t, "etcd"),
		"--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	etcd.WaitUntil(t, func() error {
		_, err := get(t.Context(), http.DefaultClient, url+"/health")
		return err
	})
	return url
}

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
`

func (c *Cluster) configureAPIServer(t T, host, etcdURL string, options Options) {
	t.Helper()
	// With Services on loopback, the API server reaches the guard through the chart's own webhook configuration.
	addresses, services, reconciler := []net.IP{net.ParseIP(host)}, c.network.serviceRange(), "none"
	if routed := options.Routed; routed != nil {
		// Pods reach the API server at the first address of the Services.
		addresses, services, reconciler = append(addresses, routed.ServiceRange.Addr().Next().AsSlice()), routed.ServiceRange.String(), "lease"
	}
	certificate, key := c.authority.issue(t, pkix.Name{CommonName: "kube-apiserver"}, addresses...)
	_, tokenKey := newKey(t)
	tokenKeyPath := c.WriteFile(t, "tokens-*.key", tokenKey)
	c.apiServerArgs = []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=16443",
		"--service-cluster-ip-range=" + services, "--endpoint-reconciler-type=" + reconciler,
		"--tls-cert-file=" + c.WriteFile(t, "apiserver-*.crt", certificate),
		"--tls-private-key-file=" + c.WriteFile(t, "apiserver-*.key", key),
		"--client-ca-file=" + c.WriteFile(t, "ca-*.crt", c.authority.pem()),
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=" + c.server,
		"--service-account-key-file=" + tokenKeyPath, "--service-account-signing-key-file=" + tokenKeyPath,
	}
	if options.AuditLog {
		c.AuditLog = filepath.Join(c.Dir, "audit.jsonl")
		c.apiServerArgs = append(c.apiServerArgs,
			"--audit-log-path="+c.AuditLog, "--audit-policy-file="+c.WriteFile(t, "audit-*.yaml", []byte(auditPolicy)))
	}
	c.apiServerArgs = append(c.apiServerArgs, options.APIServerArgs...)
}

func (c *Cluster) startAPIServer(t T) {
	t.Helper()
	c.apiServer = c.spawn(t, "kube-apiserver", nil, Program(t, "kube-apiserver"), c.apiServerArgs...)
	httpClient, err := rest.HTTPClientFor(c.Admin.Config())
	Must(t, err)
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		c.apiServer.WaitUntil(t, func() error {
			_, err := get(t.Context(), httpClient, c.server+path)
			return err
		})
	}
}

// controllers are those that write to what GitOps engines manage, or that tests rely on.
var controllers = []string{
	"clusterrole-aggregation", "cronjob", "daemonset", "deployment", "disruption", "endpoint", "endpointslice",
	"garbagecollector", "horizontalpodautoscaling", "job", "namespace", "pvc-protection", "replicaset",
	"serviceaccount", "statefulset",
}

func (c *Cluster) startControllers(t T) {
	t.Helper()
	program, err := findProgram("kube-controller-manager")
	if err != nil {
		return
	}
	c.controllers = c.StartProcess(t, "kube-controller-manager", nil, program,
		"--kubeconfig="+c.User(t, "system:kube-controller-manager").Kubeconfig,
		"--controllers="+strings.Join(controllers, ","),
		"--use-service-account-credentials", "--leader-elect=false", "--secure-port=0",
		"--horizontal-pod-autoscaler-sync-period=2s", "--kube-api-qps=200", "--kube-api-burst=400")
	c.controllers.WaitUntil(t, func() error {
		return c.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{})
	})
}
