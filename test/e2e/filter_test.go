package e2e

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const filterObjects = `
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: plain}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: argo, annotations: {argocd.argoproj.io/tracking-id: ""}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: kustomize, labels: {kustomize.toolkit.fluxcd.io/name: a}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: helm, labels: {helm.toolkit.fluxcd.io/name: a}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: set, labels: {resourceset.fluxcd.controlplane.io/name: a}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: instance, labels: {app.kubernetes.io/instance: a}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: window, annotations: {gitonly.dev/break-glass: 5m}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: held, annotations: {gitonly.dev/break-glass-held: a}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: misplaced, labels: {argocd.argoproj.io/tracking-id: a}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: argocd, name: plain}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: gitonly-system, name: plain}}
  - {apiVersion: v1, kind: Secret, type: helm.sh/release.v1, metadata: {namespace: default, name: revision, labels: {status: deployed}}}
  - {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: default, name: lock, labels: {helm.toolkit.fluxcd.io/name: a}}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: gitonly, labels: {filter: test}}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: gitonly-auditor}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: gitonly-view}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: gitonly-other}}
  - {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: gitonly}, spec: {priorityLevelConfiguration: {name: workload-high}}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: default, name: gitonly}}
  - apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {namespace: default, name: app}
    spec: {project: default, destination: {name: in-cluster}}
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {namespace: default, name: app}
    spec: {interval: 1h, prune: true, sourceRef: {kind: GitRepository, name: git}}
  - apiVersion: v1
    kind: ReplicationController
    metadata: {namespace: default, name: web}
    spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}
`

const (
	inDefault    = "/api/v1/namespaces/default/"
	clusterRoles = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
	definitions  = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"
)

// pathsForEveryUser are the objects on which the answer for one user can differ.
var pathsForEveryUser = []string{
	inDefault + "configmaps/argo", "/api/v1/namespaces/argocd/configmaps/plain", "/api/v1/namespaces/argocd",
	"/apis/argoproj.io/v1alpha1/namespaces/default/applications/app", clusterRoles + "/gitonly-other",
}

var pathsForOneUser = []string{
	inDefault + "configmaps/plain", inDefault + "configmaps/kustomize", inDefault + "configmaps/helm", inDefault + "configmaps/set",
	inDefault + "configmaps/instance", inDefault + "configmaps/window", inDefault + "configmaps/misplaced", inDefault + "configmaps/held",
	"/api/v1/namespaces/gitonly-system/configmaps/plain", "/api/v1/namespaces/gitonly-system",
	"/apis/coordination.k8s.io/v1/namespaces/default/leases/lock", "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles/gitonly",
	"/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/default/kustomizations/app",
	clusterRoles + "/gitonly", clusterRoles + "/gitonly-auditor", clusterRoles + "/gitonly-view", "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas/gitonly",
	definitions + "applications.argoproj.io", definitions + "breakglasses.gitonly.dev",
}

var filterUsers = []rest.ImpersonationConfig{
	{UserName: "dev@example.com"},
	{UserName: "system:admin"},
	{UserName: "oncall", Groups: []string{"gitonly:emergency"}},
	{UserName: "oncall", Groups: []string{"sre"}},
	{UserName: "r2", Groups: []string{"robots"}},
	{UserName: "sync.bot"},
	{UserName: "syncxbot"},
	{UserName: "system:serviceaccount:keda:operator"},
	{UserName: "system:serviceaccount:ci:bot"},
	{UserName: "system:serviceaccount:ci:deploy-runner"},
	{UserName: "system:serviceaccount:ci:deploy-runner", Groups: []string{"sre"}},
	{UserName: "system:serviceaccount:kube-system:default"},
	{UserName: "system:serviceaccount:kube-system:argocd-manager"},
	{UserName: "system:serviceaccount:argocd:argocd-server"},
	{UserName: "system:serviceaccount:argocd:argocd-application-controller"},
	{UserName: "system:serviceaccount:openshift-gitops:openshift-gitops-argocd-server"},
	{UserName: "system:serviceaccount:cd:argocd-server"},
	{UserName: "system:serviceaccount:flux-system:kustomize-controller"},
}

// Each of the chart's matchConditions gets a webhook of its own on a real API server, which shows whether it held for a request.
func TestTheChartsFilterAndTheGoAgree(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{})
	standin.Install(t, c)
	for _, namespace := range []string{"argocd", cluster.GuardNamespace} {
		c.CreateNamespace(t, namespace)
	}
	c.Admin.Kubectl(t, "create", "-f", cluster.Root(t)+"/charts/gitonly/files/crds/gitonly.dev_breakglasses.yaml").Must(t)
	c.Admin.KubectlWithInput(t, filterObjects, "create", "-f", "-").Must(t)
	c.Admin.KubectlWithInput(t, "{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, metadata: {namespace: default, name: revision-of-flux, labels: {status: deployed}}}",
		"create", "--field-manager=helm-controller", "-f", "-").Must(t)
	c.Admin.Kubectl(t, "create", "configmap", "replaced", "--namespace=default", "--from-literal=a=b", "--field-manager=kubectl-replace").Must(t)

	for name, values := range map[string]string{
		"default values": "{}",
		"an admin's values": `
argocd: {namespaces: [cd, argocd], trackingLabel: app.kubernetes.io/instance}
identities:
  engines: [sync.bo*]
  controllers: ["group:robots", "system:serviceaccount:ci:*"]
  people: ["system:serviceaccount:ci:*-runner", "system:serviceaccount:kube-system:*", "system:kube-proxy"]
  emergencyGroup: sre`,
	} {
		t.Run(name, func(t *testing.T) {
			probe := installFilterProbe(t, c, values)
			for _, user := range filterUsers {
				for _, path := range pathsForEveryUser {
					probe.compare(t, user, "PATCH", path, "{}")
				}
			}
			for _, user := range systemUsers(t) {
				probe.compare(t, user, "PATCH", pathsForEveryUser[0], "{}")
			}
			for _, path := range pathsForOneUser {
				probe.compare(t, filterUsers[0], "PATCH", path, "{}")
				probe.compare(t, filterUsers[0], "PATCH", path, `{"metadata":{"labels":null,"annotations":{"gitonly.dev/break-glass":"5m"}}}`)
				probe.compare(t, filterUsers[0], "DELETE", path, "")
			}
			probe.compare(t, filterUsers[0], "PATCH", inDefault+"replicationcontrollers/web/scale", `{"spec":{"replicas":2}}`)
			for _, secret := range []string{"secrets/revision", "secrets/revision-of-flux"} {
				probe.compare(t, filterUsers[0], "DELETE", inDefault+secret, "")
				for _, status := range []string{"uninstalling", "superseded"} {
					probe.compare(t, filterUsers[0], "PATCH", inDefault+secret, `{"metadata":{"labels":{"status":"`+status+`"}}}`)
				}
			}
			for _, manager := range []string{"kubectl-edit", "kustomize-controller"} {
				probe.compare(t, filterUsers[0], "PATCH", inDefault+"configmaps/replaced?fieldManager="+manager, `{"data":{"a":"c"}}`)
			}
			probe.compare(t, filterUsers[0], "DELETE", clusterRoles+"?labelSelector=filter", "")
			if len(probe.seen) != 2*len(probe.twins) {
				t.Errorf("some condition was always true or always false: %v", probe.seen)
			}
		})
	}
}

// systemUsers has a user for each line of the table, and a namesake who is not one.
func systemUsers(t *testing.T) []rest.ImpersonationConfig {
	t.Helper()
	table, err := os.ReadFile(cluster.Root(t) + "/charts/gitonly/files/system-users.txt")
	cluster.Must(t, err)
	var users []rest.ImpersonationConfig
	for line := range strings.Lines(string(table)) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			name := strings.ReplaceAll(words[0], "*", "a")
			users = append(users, rest.ImpersonationConfig{UserName: name}, rest.ImpersonationConfig{UserName: "oidc:" + name})
		}
	}
	return users
}

// filterProbe is a webhook server that notes which conditions the API server found true.
type filterProbe struct {
	admin *cluster.User
	// twins are the Go of each condition, by the condition's name.
	twins map[string]func(*wire.Request) bool
	seen  map[string]bool

	mutex   sync.Mutex
	matched map[string]*wire.Request
}

func installFilterProbe(t *testing.T, c *cluster.Cluster, values string) *filterProbe {
	t.Helper()
	rendered := standin.Parse(t, c.Admin.Helm(t, "template", cluster.GuardName, cluster.Root(t)+"/charts/gitonly", "--kube-version=1.30.0",
		"--namespace="+cluster.GuardNamespace, "--values="+c.WriteFile(t, "values-*.yaml", []byte(values)),
		"-s", "templates/webhooks.yaml", "-s", "templates/configmap.yaml").Must(t).Stdout)
	data, _ := rendered.Get(t, "ConfigMap/gitonly").Object["data"].(map[string]any)
	settings, err := config.Parse("config.yaml", fmt.Append(nil, data["config.yaml"]))
	cluster.Must(t, err)

	inGo, directory := filter.New(settings, cluster.GuardNamespace, cluster.GuardName), actor.NewDirectory(settings)
	probe := &filterProbe{admin: c.Admin, seen: map[string]bool{}, twins: map[string]func(*wire.Request) bool{
		"may-be-managed": func(r *wire.Request) bool {
			return filter.MayBeManaged(settings, gitops.Write{Subject: gitops.Subject{Ref: r.Object, Old: r.Old}, New: r.New})
		},
		"not-kubernetes-itself": func(r *wire.Request) bool { return directory.Identify(r.User, "", "").Kind != actor.System },
		"a-person-or-a-hold":    func(r *wire.Request) bool { return inGo.IsPerson(r.User, r.Object) },
		"not-the-guard-itself":  func(r *wire.Request) bool { return !inGo.IsOwnObject(r.Object) },
	}}
	server := httptest.NewTLSServer(probe)
	t.Cleanup(server.Close)

	var chart admissionv1.ValidatingWebhookConfiguration
	cluster.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(rendered.Get(t, "ValidatingWebhookConfiguration/gitonly").Object, &chart))
	split := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "filter"}}
	for _, condition := range append(chart.Webhooks[0].MatchConditions, admissionv1.MatchCondition{Name: "always", Expression: "true"}) {
		webhook := chart.Webhooks[0]
		webhook.Name, webhook.MatchConditions = condition.Name+".example.com", []admissionv1.MatchCondition{condition}
		webhook.ClientConfig = admissionv1.WebhookClientConfig{
			URL: new(server.URL + "/" + condition.Name), CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		}
		split.Webhooks = append(split.Webhooks, webhook)
	}
	if len(split.Webhooks) != len(probe.twins)+1 {
		t.Fatalf("the chart has %d conditions, and the Go %d", len(split.Webhooks)-1, len(probe.twins))
	}
	cluster.Must(t, c.Client.Create(t.Context(), split))
	t.Cleanup(func() { c.Admin.Kubectl(t, "delete", "validatingwebhookconfiguration/filter").Must(t) })
	cluster.Eventually(t, func() error {
		_, err := probe.send(t, filterUsers[0], "PATCH", pathsForEveryUser[0], "{}")
		return err
	})
	return probe
}

func (p *filterProbe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request, err := wire.Parse(string(body))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if request.DryRun {
		p.matched[strings.TrimPrefix(r.URL.Path, "/")] = request
	}
	answer, _ := wire.Response{}.Encode(request)
	_, _ = w.Write(answer)
}

// send makes a dry run, and returns the request as each condition's webhook got it.
func (p *filterProbe) send(t *testing.T, user rest.ImpersonationConfig, verb, path, patch string) (map[string]*wire.Request, error) {
	t.Helper()
	connection := p.admin.Config()
	connection.Impersonate = rest.ImpersonationConfig{UserName: user.UserName, Groups: append([]string{"system:masters"}, user.Groups...)}
	clients, err := kubernetes.NewForConfig(connection)
	cluster.Must(t, err)

	p.mutex.Lock()
	p.matched = map[string]*wire.Request{}
	p.mutex.Unlock()
	err = clients.RESTClient().Verb(verb).RequestURI(path).Param("dryRun", "All").
		SetHeader("Content-Type", string(types.MergePatchType)).Body([]byte(patch)).Do(t.Context()).Error()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err == nil && p.matched["always"] == nil {
		err = errors.New("the API server called no webhook")
	}
	return p.matched, err
}

func (p *filterProbe) compare(t *testing.T, user rest.ImpersonationConfig, verb, path, patch string) {
	t.Helper()
	matched, err := p.send(t, user, verb, path, patch)
	if err != nil {
		t.Fatalf("%s %s: %v", verb, path, err)
	}
	for name, twin := range p.twins {
		inCEL := matched[name] != nil
		p.seen[fmt.Sprint(name, " ", inCEL)] = true
		if twin(matched["always"]) != inCEL {
			t.Errorf("%s %s %s by %s %v: %s is %t in the chart, and not in Go", verb, path, patch, user.UserName, user.Groups, name, inCEL)
		}
	}
}
