package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const (
	createFlags = "kubectl create configmap flags --from-literal=fast=1"
	notInGit    = "wants new objects to come from there"
)

// guardCreates labels a namespace, and waits until the API server and every replica have heard of it.
func (w *world) guardCreates(t *testing.T, s *shop, rule string) {
	t.Helper()
	w.Admin.Shell(t, "kubectl label --overwrite namespace/"+s.Namespace+" gitonly.dev/creates="+rule).Must(t)
	for range 4 {
		cluster.Eventually(t, func() error {
			if result := s.developer.Shell(t, "kubectl create configmap probe --dry-run=server"); !strings.Contains(result.Stderr, "creates="+rule) {
				return fmt.Errorf("the label does not count yet:\n%s", result)
			}
			return nil
		})
	}
}

// lineAfter is the rest of the line that has a text, with a reason filled in.
func lineAfter(t *testing.T, result cluster.Result, text string) string {
	t.Helper()
	_, rest, found := strings.Cut(result.Stderr, text)
	if !found {
		t.Fatalf("%q is missing from:\n%s", text, result)
	}
	line, _, _ := strings.Cut(rest, "\n")
	return strings.Replace(line, "WHY", "INC-42", 1)
}

func TestTheLabelForCreatesNeedsTheVerbConfigure(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.Flux, "")
	label := "kubectl label --overwrite namespace/" + s.Namespace + " gitonly.dev/creates"

	expect(t, s.developer, allow, "kubectl create configmap before")
	expect(t, s.developer, deny, label+"=deny", "The label gitonly.dev/creates cannot be changed", "lacks the verb configure")
	expect(t, w.Admin, deny, label+"=enforce", "must be warn or deny")
	w.guardCreates(t, s, "warn")
	expectRecord(t, w, s, "mode-changed", "sets gitonly.dev/creates")
	expect(t, s.developer, warn, createFlags, notInGit, "kubectl gitonly propose")
	expectRecord(t, w, s, "warned", `"operation":"CREATE"`)
	expect(t, s.developer, deny, label+"-", "lacks the verb configure")
}

func TestANamespaceThatDeniesCreatesStopsOnlyPeople(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		s := w.shopOf(t, engine, "")
		token, operator := w.ServiceAccount(t, s.Namespace, "ci").Grant(t, s.Namespace, cluster.Editor).In(t, s.Namespace), w.operator(t, s)
		w.guardCreates(t, s, "deny")

		expect(t, s.developer, deny, createFlags, "ConfigMap "+s.Namespace+"/flags is not in Git", "kubectl gitonly propose -f -")
		expectRecord(t, w, s, "denied", `"operation":"CREATE"`)
		expect(t, s.developer, deny, createFlags+" --dry-run=client -o yaml | kubectl apply --server-side --field-manager=kustomize-controller -f -")
		expect(t, s.developer, deny, createFlags+" --dry-run=client -o yaml | kubectl label --local -f - app.kubernetes.io/managed-by=kubectl-gitonly -o yaml | kubectl create -f -")
		if result := expect(t, s.developer, deny, "kubectl create secret generic key --from-literal=token=hunter2"); strings.Contains(result.Stderr, "propose") {
			t.Errorf("a Secret cannot be proposed:\n%s", result)
		}
		expect(t, token, deny, createFlags+" --field-manager=argocd-controller")
		expect(t, w.Admin.In(t, s.Namespace), deny, createFlags+" --field-manager=argocd-controller")
		expect(t, operator, deny, createFlags)

		s.Commit(t, s.Manifests().With(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: from-git}}"))
		s.Sync(t)
		expect(t, operator, allow, "kubectl create configmap child --field-manager=operator")
		expect(t, s.developer, allow, "kubectl run debug --image=never-pulled && kubectl create job once --image=never-pulled")
		expectRecord(t, w, s, "allowed", "creates a Pod by hand")
		expectRecord(t, w, s, "allowed", "creates a Job by hand")
		expect(t, w.lastResort(t).In(t, s.Namespace), allow, createFlags, "emergency group")
		expectRecord(t, w, s, "emergency", `"operation":"CREATE"`)
	})
}

func TestHelmIsRefusedBeforeItCreatesAnything(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.Flux, "")
	w.guardCreates(t, s, "deny")
	chart := t.TempDir()
	cluster.Must(t, os.Mkdir(filepath.Join(chart, "templates"), 0o750))
	cluster.Must(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("apiVersion: v2\nname: debug\nversion: 1.0.0\n"), 0o600))
	pod := "apiVersion: v1\nkind: Pod\nmetadata: {name: from-helm}\nspec: {containers: [{name: main, image: never-pulled}]}\n"
	cluster.Must(t, os.WriteFile(filepath.Join(chart, "templates/pod.yaml"), []byte(pod), 0o600))

	expect(t, s.developer, deny, "helm install debug "+chart, "This revision of Helm release "+s.Namespace+"/debug is not in Git")
	if left := s.developer.Shell(t, "kubectl get secrets,pods -o name").Must(t).Stdout; strings.Contains(left, "helm") {
		t.Errorf("Helm has left:\n%s", left)
	}
}

func TestTheCommandsInTheDenialOfACreateWork(t *testing.T) {
	i := underOneEngine(t)
	w := sharedWorld(t)
	w.guardCreates(t, i.shop, "deny")
	denied := expect(t, i.responder, deny, createFlags)

	dir := i.gitCheckout(map[string]string{"prod/shop.yaml": i.Manifests().YAML(t), "prod/kustomization.yaml": "resources:\n- shop.yaml\n"})
	propose := lineAfter(t, denied, "add this to your command:")
	i.run(createFlags + strings.Replace(propose, "--push", "--commit --write "+dir, 1))
	if shown := i.run("git -C "+dir+" show", "name: flags", "fast:"); strings.Contains(shown, "creationTimestamp") || strings.Contains(shown, "uid") {
		t.Errorf("the commit has the API server's fields:\n%s", shown)
	}

	i.run(lineAfter(t, denied, "Emergency: "))
	expect(t, i.developer, deny, createFlags, i.responder.Name+"'s window is open")
	expect(t, i.responder, allow, createFlags)
	expect(t, i.responder, allow, "kubectl create secret generic key --from-literal=token=hunter2")
	expect(t, i.responder, allow, `echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "made-"}, "data": {"a": "b"}}' | kubectl create -f -`)
	i.run("kubectl gitonly status", "/flags  (by "+i.responder.Name+")", "/key  (by "+i.responder.Name+")")
	i.run("kubectl gitonly close")
	expect(t, i.responder, deny, "kubectl create configmap late")

	// The guard may not read Secrets, so it cannot confirm that one.
	cluster.Eventually(t, func() error {
		var records v1alpha1.BreakGlassList
		cluster.Must(t, w.Client.List(t.Context(), &records, client.InNamespace(i.Namespace)))
		var got []string
		for _, created := range records.Items[0].Status.Created {
			got = append(got, fmt.Sprintf("%.4s %s %t", created.Object.Name, created.By, created.Unconfirmed))
		}
		if by := " " + i.responder.Name; !slices.Equal(got, []string{"flag" + by + " false", "key" + by + " true", "made" + by + " false"}) {
			return fmt.Errorf("the record has %q", got)
		}
		return nil
	})
}

// The API server counts each call that it gives up on, so with no guard that count shows who would have waited.
func TestOnlyAPersonsCreateInALabelledNamespaceCallsTheGuard(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{}, cluster.Values{"identities": map[string]any{"controllers": []string{"robot"}}})
	s, other := w.shopOf(t, standin.Flux, ""), w.shopOf(t, standin.Flux, "")
	in := func(user *cluster.User) *cluster.User {
		return user.Grant(t, cluster.Everywhere, cluster.Editor).In(t, s.Namespace)
	}
	admin, token, operator := w.Admin.In(t, s.Namespace), in(w.ServiceAccount(t, s.Namespace, "tenant")), w.operator(t, s)
	as := func(name string) string { return " --as-group=system:masters --as=" + name }
	cases := []struct {
		user  *cluster.User
		flags string
		calls float64
	}{
		{s.developer, "", 1},
		{token, " --field-manager=kustomize-controller", 1},
		{operator, "", 1},
		{admin, as(token.Name), 1},
		{other.developer, "", 0},
		{operator, " --field-manager=operator", 0},
		{admin, as(token.Name) + " --field-manager=kustomize-controller", 0},
		{admin, as("robot"), 0},
		{admin, as("system:kube-controller-manager"), 0},
		{admin, as("system:serviceaccount:flux-system:helm-controller"), 0},
		{admin, as("system:serviceaccount:argocd:argocd-application-controller"), 0},
		{admin, as("system:serviceaccount:kube-system:argocd-manager") + " --field-manager=argocd-controller", 0},
	}
	w.guardCreates(t, s, "deny")
	w.guard.Stop(t)
	calls := func() float64 {
		metrics := cluster.ParseMetrics(t, w.Admin.Kubectl(t, "get", "--raw=/metrics").Must(t).Stdout)
		return metrics.Sum("apiserver_admission_webhook_fail_open_count", "name", v1alpha1.CreatesWebhook)
	}
	for i, c := range cases {
		before := calls()
		result := expect(t, c.user, allow, fmt.Sprintf("kubectl create configmap new-%d --from-literal=a=b%s", i, c.flags))
		if got := calls() - before; got != c.calls {
			t.Errorf("%s, by %s: %v calls, want %v", result.Command, c.user.Name, got, c.calls)
		}
	}
}
