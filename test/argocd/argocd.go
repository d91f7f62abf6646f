// Package argocd runs real Argo CD against a test cluster, as plain processes. Call [Run] from main or TestMain.
//
//	argo := argocd.Start(t, c)
//	app := argo.Deploy(t, "shop", repo, argocd.ClientSide)
//	repo.Commit(t)
//	app.Notice(t)
package argocd

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// Instance is the application and ApplicationSet controllers, the repo server, the API server and Redis.
type Instance struct {
	// Controller is the application controller.
	Controller *cluster.Process
	// Home is the namespace in which it runs.
	Home string

	cluster *cluster.Cluster
	server  string
	// developer asks for refreshes and syncs. janitor is in the emergency group, and removes Applications.
	developer *cluster.User
	janitor   client.Client
}

const settings = `
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}
data:
  resource.customizations.ignoreDifferences.policy_PodDisruptionBudget: "jsonPointers: [/spec/minAvailable]"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-rbac-cm, labels: {app.kubernetes.io/part-of: argocd}}
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {server.secretkey: example-signing-key}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec:
  sourceRepos: ["*"]
  sourceNamespaces: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "*", kind: "*"}]
`

// Start runs Argo CD until t ends, and gives each of its processes the further variables in env.
// Unless the cluster has Argo CD's CRDs, it gets the stand-ins' schemaless ones.
func Start(t cluster.T, c *cluster.Cluster, env ...string) *Instance {
	t.Helper()
	return StartIn(t, c, standin.ArgoCDNamespace, env...)
}

// StartIn is [Start] in any namespace.
func StartIn(t cluster.T, c *cluster.Cluster, home string, env ...string) *Instance {
	t.Helper()
	cluster.Must(t, Missing())
	standin.InstallCRDs(t, c, "argoproj.io")
	c.CreateNamespace(t, home)
	c.Admin.In(t, home).Apply(t, settings)

	host := c.NewAddress()
	redis, repoServer := host+":6379", host+":8081"
	c.StartProcess(t, "redis", nil, "redis-server", "--bind", host, "--protected-mode", "no", "--save", "").WaitForPort(t, redis)

	// Argo CD is one binary, which acts as its name says. The name is also its default field manager.
	binary, err := exec.LookPath("argocd")
	cluster.Must(t, err)
	link := func(name string) string { return filepath.Join(c.BinDir(), "argocd-"+name) }
	for _, name := range []string{"repo-server", "application-controller", "applicationset-controller", "server"} {
		cluster.Must(t, os.Symlink(binary, link(name)))
	}
	start := func(name string, args ...string) *cluster.Process {
		account := c.PodAccount(t, home, "argocd-"+name).Grant(t, cluster.Everywhere, "cluster-admin")
		return c.StartProcess(t, "argocd-"+name, append([]string{
			"KUBECONFIG=" + account.Kubeconfig,
			"ARGOCD_FAKE_IN_CLUSTER=true",
			"ARGOCD_GPG_ENABLED=false",
			"ARGOCD_ASK_PASS_SOCK=" + filepath.Join(c.Dir, "ask-pass.sock"),
			// The default is 5 minutes.
			"ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_BACKOFF_CAP_SECONDS=2",
		}, env...), link(name), args...)
	}

	repoArgs := []string{"--redis=" + redis, "--address=" + host, "--metrics-address=" + host, "--disable-tls"}
	// From 3.5 on, the repo server wants client certificates unless this is empty.
	if strings.Contains(c.Admin.Run(t, link("repo-server"), "--help").Must(t).Stdout, "--client-ca-path") {
		repoArgs = append(repoArgs, "--client-ca-path=")
	}
	start("repo-server", repoArgs...).WaitForPort(t, repoServer)

	a := &Instance{
		Home:      home,
		cluster:   c,
		server:    host + ":8080",
		developer: c.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor),
		janitor:   c.User(t, "janitor@example.com", "gitonly:emergency", "system:masters").Client(t),
	}
	a.Controller = start("application-controller", "--redis="+redis, "--repo-server="+repoServer, "--repo-server-plaintext", "--metrics-port=0",
		// It compares every few seconds, not minutes. The repo server still asks Git for new commits only every three minutes.
		"--app-resync=5", "--app-resync-jitter=0")
	start("applicationset-controller", "--argocd-repo-server="+repoServer, "--repo-server-plaintext", "--enable-progressive-syncs",
		"--metrics-addr="+host+":7001", "--probe-addr="+host+":7002", "--webhook-addr="+host+":7000")
	start("server", "--redis="+redis, "--repo-server="+repoServer, "--repo-server-plaintext",
		"--address="+host, "--metrics-address="+host, "--insecure", "--disable-auth").WaitForPort(t, a.server)
	return a
}

// CLI runs the argocd command. Like the UI, it writes as argocd-server.
func (a *Instance) CLI(t cluster.T, args ...string) cluster.Result {
	t.Helper()
	return a.developer.Run(t, "argocd", append(args, "--server="+a.server, "--plaintext")...)
}
