//go:build linux

package bench

import (
	"maps"
	"os"
	"os/exec"
	"slices"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/reviews"
)

// gatekeeperCRDs names the folder that holds Gatekeeper's CRDs, as YAML files.
const gatekeeperCRDs = "GITONLY_GATEKEEPER_CRDS"

// peers are other programs that can refuse the same edits, by their names on PATH.
var peers = map[string]func(w *world, t cluster.T, program string) *server{
	"gatekeeper":         (*world).startGatekeeper,
	"flux-drift-webhook": (*world).startFluxDriftWebhook,
}

func peersOnPath() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(peers)), func(program string) bool {
		_, err := exec.LookPath(program)
		return err != nil || program == "gatekeeper" && os.Getenv(gatekeeperCRDs) == ""
	})
}

func (w *world) startPeers(t cluster.T) (servers []*server) {
	t.Helper()
	found := peersOnPath()
	if len(found) < len(peers) {
		t.Logf("peers found: %q. Put gatekeeper and flux-drift-webhook on PATH, and Gatekeeper's CRDs in the folder $%s", found, gatekeeperCRDs)
	}
	for _, program := range found {
		if !cluster.IsIsolated() {
			t.Fatalf("%s would listen beyond loopback", program)
		}
		servers = append(servers, peers[program](w, t, program))
	}
	return servers
}

func (w *world) startGatekeeper(t cluster.T, program string) *server {
	t.Helper()
	const namespace = "gatekeeper-system"
	w.Admin.Kubectl(t, "create", "--filename="+os.Getenv(gatekeeperCRDs)).Must(t)
	w.Admin.Kubectl(t, "wait", "--for=condition=Established", "customresourcedefinitions", "--all", "--timeout="+cluster.Patience.String()).Must(t)
	account := w.ServiceAccount(t, namespace, "gatekeeper").Grant(t, cluster.Everywhere, "cluster-admin")
	host := w.NewAddress()
	certDir, trust := w.newCertificate(t, host)
	process := w.StartProcess(t, program, []string{"KUBECONFIG=" + account.Kubeconfig, "POD_NAME=gatekeeper", "POD_NAMESPACE=" + namespace}, program,
		"--operation=webhook", "--operation=status", "--operation=generate", "--log-denies", "--debug-use-fake-pod",
		"--host="+host, "--port=8443", "--health-addr="+host+":9090", "--disable-cert-rotation", "--cert-dir="+certDir)

	// The constraint's kind is served only once Gatekeeper has read the template.
	policy := string(testdata(t, "gatekeeper-policy.yaml"))
	process.WaitUntil(t, func() error { return w.Admin.KubectlWithInput(t, policy, "apply", "--filename=-").Err() })
	return &server{name: "Gatekeeper", process: process, webhook: reviews.At(t, "https://"+host+":8443/v1/admit", trust), denial: "change it in Git"}
}

func (w *world) startFluxDriftWebhook(t cluster.T, program string) *server {
	t.Helper()
	account := w.ServiceAccount(t, "flux-system", program).Grant(t, cluster.Everywhere, "cluster-admin")
	host := w.NewAddress()
	certDir, trust := w.newCertificate(t, host)
	process := w.StartProcess(t, program, []string{"KUBECONFIG=" + account.Kubeconfig}, program,
		"--webhook-port=7443", "--metrics-bind-addr="+host+":8080", "--health-probe-bind-addr="+host+":8081", "--cert-dir="+certDir)
	return &server{name: program, process: process, webhook: reviews.At(t, "https://"+host+":7443/validate", trust), denial: "cannot modify Flux-managed"}
}
