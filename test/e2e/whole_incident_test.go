package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// withStockRights is a responder who has the stock role edit in the shop's namespace. It may not annotate a Namespace, nor read any owner.
func (i *incident) withStockRights() *incident {
	i.t.Helper()
	i.world.NeedControllers(i.t)
	return i.as(i.world.User(i.t, i.Name+"-edit@example.com").Grant(i.t, i.Namespace, "edit", cluster.Responder).In(i.t, i.Namespace))
}

// deployBeside adds another app, which has a ConfigMap of its name in each of some namespaces.
func (i *incident) deployBeside(engine standin.Engine, name string, namespaces ...string) *standin.App {
	i.t.Helper()
	var manifests standin.Manifests
	for _, namespace := range namespaces {
		manifests = append(manifests, standin.Parse(i.t, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {a: b}}", name, namespace))...)
	}
	var patches []string
	if engine == standin.Flux {
		patches = append(patches, "spec: {targetNamespace: null}")
	}
	return i.world.gitops.Deploy(i.t, engine, name, manifests, patches...)
}

// soonRuns repeats a command, for a guard that has yet to hear of an owner or a binding.
func (i *incident) soonRuns(command string) {
	i.t.Helper()
	i.soon(func() error { return i.responder.Shell(i.t, command).Err() })
}

// soonFails repeats a command until it is refused in some words, and returns them all.
func (i *incident) soonFails(command, says string) (output string) {
	i.t.Helper()
	i.soon(func() error {
		if output = i.fails(command); !strings.Contains(output, says) {
			return fmt.Errorf("%q is missing from: %s", says, output)
		}
		return nil
	})
	return output
}

// grantAsAdvised has an admin paste each command of a refusal that binds a role.
func (i *incident) grantAsAdvised(refusal string) {
	i.t.Helper()
	for line := range strings.Lines(refusal) {
		if at := strings.Index(line, "kubectl "); at >= 0 && strings.Contains(line, "rolebinding") {
			i.world.Admin.Shell(i.t, line[at:]).Must(i.t)
		}
	}
}

func (i *incident) nothingChanged() {
	i.t.Helper()
	if windows := i.windows(); len(windows) > 0 {
		i.t.Errorf("a window was recorded: %s", i.dump(windows))
	}
	i.pluginLeftNothing()
}

func (i *incident) pluginLeftNothing() {
	i.t.Helper()
	if left := i.world.Admin.Kubectl(i.t, "get", "configmaps", "-n", i.Namespace, "-l", "app.kubernetes.io/managed-by=kubectl-gitonly", "-o", "name").Must(i.t).Stdout; left != "" {
		i.t.Errorf("the plugin left %s", left)
	}
}

func changeConfigMap(name, namespace string) string {
	return fmt.Sprintf(`kubectl patch configmap/%s -n %s -p '{"data": {"a": "changed"}}'`, name, namespace)
}

func TestOneWindowCoversAnAppForAResponderWithStockRights(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		other := i.deployBeside(i.Engine, i.Name+"-other", i.Namespace)
		i = i.withStockRights()
		opened := i.run("kubectl gitonly break-glass --app "+i.Name+" --reason INC-42", "in namespace "+i.Namespace+" is open until")
		i.run("kubectl gitonly break-glass --app "+i.Name+" --for 5m --reason INC-42", "already open")
		i.run("kubectl scale deployment/checkout --replicas=10")
		i.run(`kubectl patch configmap/checkout -p '{"data": {"timeout": "1s"}}'`)
		i.fails(changeConfigMap(other.Name, i.Namespace), "denied the request")
		time.Sleep(time.Second) // managedFields keep time to the second, and the engine is to write after the fix.
		i.healAgainAndAgain()
		i.checkoutHas("10 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info")
		i.fieldIs("configmap/checkout", ".data.timeout", "1s")

		i.run("kubectl gitonly status --app "+i.Name, "spec.replicas", "data.timeout")
		i.run(i.offered(opened, "extend")[0], "is now open until")
		if patch := i.run(i.offered(opened, "patch")[0], "replicas: 10", "timeout: 1s"); strings.Contains(patch, "gitonly-app") {
			i.t.Error("the window's own ConfigMap is offered for Git")
		}
		i.run(i.offered(i.run("kubectl gitonly revert --app "+i.Name), "close")[0], "is closed")
		i.checkoutHas(checkoutAsInGit)
		i.isDenied()
		i.onlyWindow()
		i.pluginLeftNothing()
	}, "ConfigMap/checkout")
}

func TestOneWindowCoversANamespaceForAResponderWithStockRights(t *testing.T) {
	i := underOneEngine(t)
	other := i.deployBeside(standin.Flux, i.Name+"-other", i.Namespace)
	first := i.withStockRights()
	first.run("kubectl gitonly break-glass --whole-namespace --reason INC-42", "all of namespace "+i.Namespace)
	// This one could annotate the Namespace, but joins the window that there is.
	i.run("kubectl gitonly break-glass --whole-namespace --for 1h --reason INC-42", "is open until")
	first.run("kubectl scale deployment/checkout --replicas=10 && " + changeConfigMap(other.Name, i.Namespace))
	i.healAgainAndAgain()
	other.Sync(t)
	i.checkoutHas("10 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info")
	i.fieldIs("configmap/"+other.Name, ".data.a", "changed")

	first.run("kubectl gitonly extend --whole-namespace && kubectl gitonly revert --whole-namespace && kubectl gitonly close --whole-namespace")
	i.fieldIs("configmap/"+other.Name, ".data.a", "b")
	i.isDenied()
	i.onlyWindow()
}

func TestSeveralObjectsAreOpenedRevertedAndClosedTogether(t *testing.T) {
	i := underOneEngine(t, "ConfigMap/checkout", "Service/checkout", "Role/checkout:reader").withStockRights()
	i.fails("kubectl gitonly break-glass deployment/checkout configmap/chekout --reason INC-42", "there is no ConfigMap")
	refusal := i.fails("kubectl gitonly break-glass deployment/checkout role/checkout:reader --reason INC-42", "You may not get or patch Role")
	i.nothingChanged()
	i.grantAsAdvised(refusal)
	i.soonRuns("kubectl gitonly break-glass configmap/checkout role/checkout:reader --reason INC-42")

	if got := i.run("kubectl gitonly break-glass -l app=checkout --reason INC-42 -o jsonpath='{.kind} {.items[*].target.kind}'"); got != "WindowList Deployment Service" {
		t.Errorf("-l opened %q", got)
	}
	if got := i.run("kubectl gitonly break-glass svc -l app=checkout --for 1m --reason INC-42 -o jsonpath='{.items[*].target.kind}'"); got != "Service" {
		t.Errorf("-l with a type gives %q", got)
	}
	i.run(`kubectl scale deployment/checkout --replicas=10 && kubectl patch configmap/checkout -p '{"data": {"timeout": "1s"}}'`)
	i.fails("kubectl gitonly revert", "--all")
	i.fails("kubectl gitonly close", "--all")
	i.run("kubectl gitonly extend --all")
	i.run("kubectl gitonly patch --all", "replicas: 10", "timeout: 1s")
	i.run("kubectl gitonly revert --all", "spec.replicas", "data.timeout")
	i.checkoutHas(checkoutAsInGit)
	i.fieldIs("configmap/checkout", ".data.timeout", "5s")

	// One window that a responder may not close keeps them from closing any.
	second := i.as(i.world.User(t, i.Name+"-second@example.com").Grant(t, i.Namespace, "edit", cluster.Responder).In(t, i.Namespace))
	second.fails("kubectl gitonly close --all", "nothing was changed", "Role")
	if got := i.run("kubectl gitonly close --all -o jsonpath='{.kind} {.items[*].closed}'"); got != "CloseList"+strings.Repeat(" true", 4) {
		t.Errorf("close --all gives %q", got)
	}
	i.isDenied()
}

func TestWhatWasCreatedDuringAWindowIsListedAndDeletedOnlyOnRequest(t *testing.T) {
	i := underOneEngine(t).withStockRights()
	i.run("kubectl create configmap before --from-literal=a=b && sleep 1")
	i.run("kubectl gitonly break-glass --app " + i.Name + " --reason INC-42")
	i.run("kubectl create configmap scratch --from-literal=a=b && kubectl create secret generic token --from-literal=a=b && kubectl create serviceaccount unsigned")
	i.run("kubectl create deployment debug --image=busybox && kubectl scale deployment/checkout --replicas=10")
	i.Commit(t, i.Manifests().With(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: from-git}, data: {a: b}}"))
	i.Sync(t)
	const all = "scratch debug token unsigned"
	if got := i.run("kubectl gitonly status -o jsonpath='{.items[0].created[*].object.name}'"); got != all {
		t.Errorf("status lists %q, want %q", got, all)
	}
	exists := func(object string) bool { return i.run("kubectl get --ignore-not-found -o name "+object) != "" }

	i.run("kubectl gitonly revert", "spec.replicas", "kubectl delete configmap/scratch deployment/debug secret/token")
	i.run("kubectl gitonly close", "ConfigMap "+i.Namespace+"/scratch", "unconfirmed")
	i.run("sleep 1 && kubectl create configmap after --from-literal=a=b")
	i.soon(func() error {
		status := i.onlyWindow().Status
		// The guard lists no Secrets.
		if !status.CreatedComplete || !slices.EqualFunc(status.Created, []string{"scratch", "debug", "unsigned"}, func(created v1alpha1.CreatedObject, name string) bool {
			return created.Object.Name == name
		}) {
			return fmt.Errorf("the record has %s", i.dump(status.Created))
		}
		return nil
	})
	i.world.Admin.Shell(t, "kubectl gitonly audit -o html -n "+i.Namespace+" | grep 'Created by hand meanwhile.*scratch'").Must(t)
	i.run("kubectl gitonly status", "still there", "Secret "+i.Namespace+"/token")

	i.run("kubectl gitonly revert --delete-created --dry-run", "would be deleted")
	if screen := i.onTerminal("\n", "revert"); !strings.Contains(screen, "[y/N]") || !exists("configmap/scratch") {
		t.Fatalf("it was deleted unasked, or the screen has no question:\n%s", screen)
	}
	i.onTerminal("y\n", "revert")
	for object, want := range map[string]bool{
		"configmap/scratch": false, "secret/token": false, "deployment/debug": false,
		"configmap/before": true, "configmap/after": true, "configmap/from-git": true, "serviceaccount/unsigned": true,
	} {
		if exists(object) != want {
			t.Errorf("%s exists: %v", object, !want)
		}
	}
}

func TestAResponderGainsNothingInAnotherNamespace(t *testing.T) {
	t.Parallel()
	forEach(t, []standin.Engine{standin.ArgoCDServerSide, standin.Flux}, func(t *testing.T, engine standin.Engine) {
		i := sharedWorld(t).newIncident(t, engine)
		neighbour := i.world.newIncident(i.t, i.Engine)
		wide := i.deployBeside(i.Engine, i.Name+"-wide", i.Namespace, neighbour.Namespace)
		neighbour.run("kubectl gitonly break-glass deployment/checkout --reason INC-41 && kubectl scale deployment/checkout --replicas=4 && kubectl create configmap theirs --from-literal=a=b")
		// This one may edit anything anywhere, so only the guard stands in the way.
		editor := i.as(i.world.User(i.t, i.Name+"-wide@example.com").Grant(i.t, cluster.Everywhere, cluster.Editor).Grant(i.t, i.Namespace, cluster.Responder).In(i.t, i.Namespace))
		stock := i.withStockRights()

		for _, user := range []*incident{stock, editor} {
			for _, verb := range []string{"break-glass", "break-glass --allow-ui", "pause", "rollback --yes"} {
				user.fails("kubectl gitonly "+verb+" --reason INC-42 --app "+neighbour.Name, "no app called")
				user.fails("kubectl gitonly "+verb+" --reason INC-42 --app "+neighbour.Name+" -n "+neighbour.Namespace, "--clusterrole=gitonly-responder")
			}
			for _, what := range []string{"--whole-namespace", "deployment/checkout configmap/" + wide.Name + " --for 2h"} {
				user.fails("kubectl gitonly break-glass --reason INC-42 -n " + neighbour.Namespace + " " + what)
			}
			for _, verb := range []string{"pause", "rollback --yes"} {
				user.soonFails("kubectl gitonly "+verb+" --reason INC-42 --app "+wide.Name, "also deploys to namespace "+neighbour.Namespace)
			}
		}
		for _, verb := range []string{"close --all", "revert --all --delete-created", "extend --all", "break-glass -l app=checkout --reason INC-42"} {
			stock.fails("kubectl gitonly " + verb + " -n " + neighbour.Namespace)
		}
		i.nothingChanged()
		neighbour.pluginLeftNothing()

		// A window on the app covers only its objects here, even for someone who is a responder there.
		editor.run("kubectl gitonly break-glass --allow-ui --reason INC-42 --app " + wide.Name)
		stock.run("kubectl gitonly break-glass --whole-namespace --reason INC-42")
		editor.run(changeConfigMap(wide.Name, i.Namespace))
		for _, user := range []*incident{editor, neighbour, i.as(i.world.gitops.ArgoCDServer)} {
			user.fails(changeConfigMap(wide.Name, neighbour.Namespace), "denied the request")
		}
		editor.fails("kubectl annotate configmap/gitonly-app-"+wide.Name+" --overwrite gitonly.dev/break-glass-options=pause,app="+wide.Name, "where you are no responder")

		stock.run("kubectl gitonly revert --all --delete-created && kubectl gitonly close --all")
		neighbour.checkoutHas("4 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info")
		neighbour.fieldIs("configmap/theirs", ".data.a", "b")
		if window := neighbour.onlyWindow(); window.Status.State != v1alpha1.StateOpen || len(window.Spec.Grants) != 1 {
			i.t.Errorf("the neighbour's window is now %s", i.dump(window))
		}
	})
}

func TestANameThatFitsTwoAppsInANamespaceChangesNothing(t *testing.T) {
	i := underOneEngine(t)
	i.world.gitops.Deploy(t, standin.Flux, i.Name, standin.Parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: twin}, data: {a: b}}"))
	i = i.withStockRights()
	for _, verb := range []string{"rollback --yes", "pause", "break-glass"} {
		i.soonFails("kubectl gitonly "+verb+" --reason INC-42 --app "+i.Name, "name one of application:argocd/"+i.Name+", kustomization:flux-system/"+i.Name)
	}
	i.nothingChanged()
	i.run("kubectl gitonly pause --reason INC-42 --app application:argocd/"+i.Name, "is paused")
}
