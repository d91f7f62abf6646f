package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestAFixThatIsWrittenCommittedAndSyncedIsInGit(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i.breakGlass()
		i.run("kubectl scale deployment/checkout --replicas=10")
		i.run("kubectl set env deployment/checkout BANNER=down LOG_LEVEL- DEBUG=1")
		i.run(`kubectl patch deployment/checkout --type=json -p '[{"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "proxy", "image": "proxy:1"}}]'`)
		i.SelfHeal(i.t)

		original := "# Keep me.\n" + standin.ShopYAML(i.Name)
		dir := i.clone(map[string]string{"prod/shop.yaml": original})
		i.run("kubectl gitonly patch --write "+dir, "Edited "+filepath.Join(dir, "prod/shop.yaml"))
		i.run("kubectl gitonly patch --write "+dir, "has these changes already")
		want := strings.NewReplacer(
			"replicas: 3", "replicas: 10",
			"BANNER, value: checkout", "BANNER, value: down",
			"{name: LOG_LEVEL, value: info}", `{name: DEBUG, value: "1"}`,
			"512Mi}\n", "512Mi}\n      - name: proxy\n        image: proxy:1\n",
		).Replace(original)
		written := i.read(dir, "prod/shop.yaml")
		if written != want {
			i.t.Fatalf("the file is\n%s\nwant\n%s", written, want)
		}
		i.commitAndClose(standin.Parse(i.t, written).Only(i.t, "Deployment/checkout"))
		i.checkoutHas("10 replicas, 2.8.0, BANNER=down DEBUG=1")
		i.outcomesAre("spec.replicas InGit", "env[BANNER].value InGit", "env[LOG_LEVEL] InGit", "env[DEBUG] InGit", "spec.template.spec.containers[proxy] InGit")
	})
}

func TestFixesOfEverySortOfObjectAreHeldAndReachGit(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		w := sharedWorld(t)
		whole := w.newShopFrom(t, standin.RepoURL+"-of-"+string(engine), engine, func(all standin.Manifests) standin.Manifests { return all })
		i := (&incident{t: t, world: w, shop: whole}).colleague("lead", cluster.Everywhere)
		fixes := []struct{ object, patch, field, want string }{
			{"clusterrole/" + i.Name, `{"rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list"]}]}`, ".rules[0].verbs", `["get","list"]`},
			{"role/checkout:reader", `{"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}`, ".rules[*].resources", `["pods"]`},
			{"service/checkout", `{"spec": {"ports": [{"name": "http", "port": 80, "targetPort": 9090}, {"name": "debug", "port": 81}]}}`, ".spec.ports[*].targetPort", "9090 81"},
			{"cronjob/report", `{"spec": {"suspend": true, "schedule": "0 4 1 1 *"}}`, ".spec['suspend','schedule']", "true 0 4 1 1 *"},
			{"configmap/checkout", `{"data": {"timeout": null, "app.conf": "a: 1\nb: 2\n"}}`, ".data", `{"app.conf":"a: 1\nb: 2\n","currency":"EUR"}`},
			{"queues." + standin.ShopGroup(i.Name) + "/orders", `{"spec": {"topics": ["orders", "retries"]}}`, ".spec.topics", `["orders","retries"]`},
		}
		allHold := func() {
			t.Helper()
			i.healAgainAndAgain()
			for _, fix := range fixes {
				i.fieldIs(fix.object, fix.field, fix.want)
			}
		}
		i.run("kubectl gitonly break-glass --app " + i.Name + " --reason INC-42")
		for _, fix := range fixes {
			i.run("kubectl patch " + fix.object + " --type=merge -p '" + fix.patch + "'")
		}
		allHold()

		dir := i.gitCheckout(map[string]string{"prod/shop.yaml": standin.ShopYAML(i.Name)})
		i.run("kubectl gitonly patch --write " + dir)
		i.commitAndClose(standin.Parse(t, i.read(dir, "prod/shop.yaml")))
		allHold()
	})
}

// commitAndClose checks that Git now has exactly the fix: nothing is held, and no pod restarts.
func (i *incident) commitAndClose(manifests standin.Manifests, normalize ...func(*standin.Object)) {
	i.t.Helper()
	spec := func() string {
		live := i.Live(i.t, "Deployment/checkout")
		for _, change := range normalize {
			change(live)
		}
		return i.dump(live.Object["spec"])
	}
	before := spec()
	i.Commit(i.t, manifests)
	i.Sync(i.t)
	i.soon(func() error {
		if status := i.responder.Kubectl(i.t, "gitonly", "status"); !strings.Contains(status.Stdout, "in Git") || !strings.Contains(status.Stdout, "Nothing is left to do") {
			return errors.New(status.String())
		}
		return nil
	})
	i.run("kubectl gitonly close", "Closing reverts nothing", "is closed")
	i.healAgainAndAgain()
	if after := spec(); after != before {
		i.t.Errorf("the fix was\n%s\nand Git brought\n%s", before, after)
	}
}

// sortEnv is for a patch that names env vars, which Kustomize moves to the front. None of these refers to another.
func sortEnv(deployment *standin.Object) {
	containers, _, _ := unstructured.NestedFieldNoCopy(deployment.Object, "spec", "template", "spec", "containers")
	slices.SortFunc(containers.([]any)[0].(map[string]any)["env"].([]any), func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
}

func TestAFixThatIsWrittenToAnOverlayIsInGit(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		base := i.Manifests().YAML(i.t)
		dir := i.clone(map[string]string{
			"base/shop.yaml": base, "base/kustomization.yaml": "resources: [shop.yaml]\n",
			"prod/kustomization.yaml": "bases: [../base]\nnamespace: " + i.Namespace + "\n",
		})
		i.breakGlass()
		i.run("kubectl scale deployment/checkout --replicas=10")
		i.run("kubectl set env deployment/checkout LOG_LEVEL=debug DEBUG=1")
		i.run("kubectl set resources deployment/checkout --requests=cpu=2")
		i.run("kubectl gitonly patch --write "+dir, "Created")
		if i.read(dir, "base/shop.yaml") != base {
			i.t.Error("the base was edited")
		}
		i.commitAndClose(standin.Parse(i.t, i.run("kubectl kustomize "+filepath.Join(dir, "prod"))), sortEnv)
	})
}

func TestThePrintedPatchSaysWhereItBelongsAndApplies(t *testing.T) {
	i := underOneEngine(t, "Secret/checkout")
	i.run("kubectl gitonly break-glass --whole-namespace --reason INC-42")
	i.run("kubectl gitonly patch", "Nothing to bring to Git")
	i.run("kubectl set env deployment/checkout BANNER=down LOG_LEVEL-")
	i.run(`kubectl patch secret/checkout -p '{"stringData": {"api-key": "two"}}'`)

	dir := i.clone(map[string]string{"prod/shop.yaml": standin.ShopYAML(i.Name)})
	refusal := i.fails("kubectl gitonly patch --write "+dir, "no file was changed", "Secret")
	if i.read(dir, "prod/shop.yaml") != standin.ShopYAML(i.Name) {
		t.Error("a refused --write changed the file")
	}
	i.run(i.offered(refusal, "patch")[0], "Edited")

	patch := i.run("kubectl gitonly patch deployment/checkout", "# Belongs in "+i.RepoURL+", path prod, revision main")
	i.CommitPatch(t, "Deployment/checkout", patch)
	i.Sync(t)
	i.outcomesAre("env[BANNER].value InGit", "env[LOG_LEVEL] InGit", "data.api-key Held")
}

func TestScriptsCanRelyOnTheJSON(t *testing.T) {
	i := underOneEngine(t)
	if got := i.run("kubectl gitonly status -o jsonpath='{.kind} {.items}'"); got != "WindowList []" {
		t.Errorf("with no window, status gives %q", got)
	}
	i.fails("kubectl gitonly break-glass deployment/checkout --reason INC-42 -o jsn", "is not one of json")
	name := i.run("kubectl gitonly break-glass deploy checkout --reason INC-42 -o name")
	i.run("kubectl get "+name, "Open")
	i.run("kubectl scale deployment/checkout --replicas=0")

	for _, c := range [][3]string{
		{"status", "{.items[*]['state','scope','reason']} {.items[0].target.name} {.items[0].changes[0]['path','before','after','outcome']}", "Open Object INC-42 checkout spec.replicas 3 0 Held"},
		{"patch", "{.kind} {.items[0].sources[0].path} {.items[0].patchType} {.items[0].patch.spec} {.files}", `PatchList prod strategic {"replicas":0} []`},
		{"extend", "{.apiVersion} {.kind} {.openedBy}", "cli.gitonly.dev/v1alpha1 Window " + i.responder.Name},
		{"close --dry-run", "{.kind} {.closed} {.effects[0]['path','effect']}", "Close false spec.replicas Reverts"},
		{"revert", "{.kind} {.undone[*].path} {.notUndone}", "Revert spec.replicas []"},
	} {
		if got := i.run("kubectl gitonly " + c[0] + ` -o jsonpath="` + c[1] + `"`); got != c[2] {
			t.Errorf("%s gives %q, want %q", c[0], got, c[2])
		}
	}
	if output := i.run("kubectl gitonly close -o json"); !json.Valid([]byte(output)) {
		t.Errorf("standard output is not JSON alone:\n%s", output)
	}
}

// onTerminal runs the plugin on a terminal on which something is typed, and returns the screen.
func (i *incident) onTerminal(typed string, args ...string) string {
	i.t.Helper()
	cmd := exec.CommandContext(i.t.Context(), cluster.PluginBinary(i.t), args...)
	cmd.Env = i.responder.Env()
	terminal, err := pty.Start(cmd)
	cluster.Must(i.t, err)
	defer terminal.Close()
	_, err = io.WriteString(terminal, typed)
	cluster.Must(i.t, err)
	screen, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error.
	_ = cmd.Wait()
	return string(screen)
}

func TestCloseAsksOnATerminal(t *testing.T) {
	i := underOneEngine(t)
	for _, c := range []struct {
		typed, flag  string
		asks, closes bool
	}{{"\n", "--yes=false", true, false}, {"Y\n", "--yes=false", true, true}, {"n\n", "--yes", false, true}} {
		i.run("kubectl gitonly break-glass deployment/checkout --reason INC-42 && kubectl scale deployment/checkout --replicas=10")
		screen := i.onTerminal(c.typed, "close", c.flag)
		if !strings.Contains(screen, "3 -> 10") || strings.Contains(screen, "[y/N]") != c.asks {
			t.Errorf("with %s the screen shows:\n%s", c.flag, screen)
		}
		if open := i.run("kubectl gitonly status -o jsonpath='{.items[?(@.state==\"Open\")].name}'"); (open == "") != c.closes {
			t.Errorf("after typing %q with %s, the open windows are %q", c.typed, c.flag, open)
		}
	}
}

func TestAResponderWhoSlipsIsToldWhatToTypeInstead(t *testing.T) {
	i := underOneEngine(t)
	for command, says := range map[string]string{
		"break-glass --reason INC-42":                                   "say what to open the window on",
		"break-glass deployment/checkout":                               "add --reason",
		"break-glass checkout --reason INC-42":                          "deployment/checkout or --app checkout",
		"break-glass deployment/chekout --reason INC-42":                "there is no Deployment " + i.Namespace + "/chekout",
		"break-glass deploymnt/checkout --reason INC-42":                `resource type "deploymnt"`,
		"break-glass deployment/checkout --reason it is down":           "put quotes around",
		"break-glass deployment/checkout --for 30 min --reason INC-42":  "for example 30m",
		"break-glass --app elsewhere/" + i.Name + " --reason INC-42":    "these do: " + i.Name,
		"break-glass deployment/checkout -l app=x --reason INC-42":      "-l goes with types alone",
		"break-glass -l app=nothing --reason INC-42":                    "nothing that Argo CD or Flux manages has the labels",
		"pause --reason INC-42":                                         "name the app with --app",
		"rollback --app " + i.Name:                                      "add --reason",
		"break-glass --app a/b/c --reason INC-42":                       "NAMESPACE/NAME",
		"break-glass --app " + i.Name + " --whole-namespace --reason x": "not both",
		"extend":            "no window is open in namespace " + i.Namespace,
		"close":             "no window is open",
		"status -A":         "Name your namespace with -n",
		"status -n default": "not a responder in namespace default",
		"patch --write ''":  "top folder of a checkout",
	} {
		i.fails("kubectl gitonly "+command, says)
	}

	editor := i.withStockRights()
	editor.run("kubectl gitonly break-glass deployment/checkout --for 2h --reason \"$(printf 'red \\033[31m\\nnext')\"")
	i.run("kubectl gitonly break-glass deployment/checkout --for 5m --reason INC-42", "already open", "2h left")
	if status := i.run("kubectl gitonly status", "red "); strings.Contains(status, "\x1b") || strings.Contains(status, "\nnext") {
		t.Errorf("a reason took over the terminal: %q", status)
	}

	i.run("kubectl create configmap scratch")
	i.run("kubectl gitonly break-glass configmap/scratch --reason INC-42", "you need no window")
}

func TestAnAppsNameMustMeanOneThing(t *testing.T) {
	i := underOneEngine(t).colleague("lead", cluster.Everywhere)
	i.world.Admin.Apply(t, "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: "+i.Name+", namespace: "+i.Namespace+"}, spec: {}}")
	i.fails("kubectl gitonly break-glass --app nowhere --reason INC-42", "No Application, ApplicationSet, Kustomization, HelmRelease or ResourceSet is called nowhere")
	choices := i.offered(i.fails("kubectl gitonly break-glass --app "+i.Name+` --reason "it's down"`, "several apps"), "break-glass")
	i.run(choices[1], "all of HelmRelease")
	i.isDenied()
	i.run("kubectl gitonly break-glass --app argocd/"+i.Name+" --reason INC-42", "all of Application")
	i.fails("kubectl gitonly close --app "+i.Name, "several windows", "it's down")
	i.run("kubectl gitonly close --app argocd/"+i.Name, "all of Application")
}

func TestTheShellCompletesWhatAResponderTypes(t *testing.T) {
	i := underOneEngine(t)
	i.breakGlass()
	for typed, offer := range map[string]string{
		"break-glass deploym":         "deployments/\n",
		"break-glass deploy/ch":       "deploy/checkout\n",
		"close ''":                    "deployment/checkout\n",
		"revert --window ''":          i.onlyWindow().Name + "\n",
		"status -o y":                 "yaml\n",
		"extend --app argocd/shop":    "",
		"break-glass --for 3":         "30m\n",
		"close deployment/checkout d": "",
		"break-glass cm/a deploy/ch":  "deploy/checkout\n",
	} {
		if got, _, _ := strings.Cut(i.run("kubectl-gitonly __complete "+typed), ":"); got != offer {
			t.Errorf("%s offers %q, want %q", typed, got, offer)
		}
	}
	i.colleague("lead", cluster.Everywhere).run("kubectl-gitonly __complete break-glass --app argocd/", "argocd/"+i.Name+"\n")
}
