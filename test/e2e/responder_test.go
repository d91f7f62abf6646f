package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// incident is a shop in trouble, as its responder sees it. The responder is bound in that one namespace.
type incident struct {
	*shop
	t     *testing.T
	world *world
}

// newIncident deploys the checkout Deployment, and any other objects of the shop that are named.
func (w *world) newIncident(t *testing.T, engine standin.Engine, others ...string) *incident {
	t.Helper()
	repoURL := fmt.Sprintf("%s-%d", standin.RepoURL, shops.Add(1))
	return &incident{t: t, world: w, shop: w.newShopFrom(t, repoURL, engine, func(all standin.Manifests) standin.Manifests {
		return all.Only(t, append(others, "Deployment/checkout")...)
	})}
}

// underEveryEngine runs a test in the shared world, for both of Argo CD's apply modes and for Flux.
func underEveryEngine(t *testing.T, test func(i *incident), others ...string) {
	t.Helper()
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		test(sharedWorld(t).newIncident(t, engine, others...))
	})
}

// underOneEngine is for what no engine has a part in.
func underOneEngine(t *testing.T, others ...string) *incident {
	t.Helper()
	t.Parallel()
	return sharedWorld(t).newIncident(t, standin.ArgoCDServerSide, others...)
}

// as is the same incident, with someone else at the keyboard.
func (i *incident) as(user *cluster.User) *incident {
	return &incident{t: i.t, world: i.world, shop: &shop{App: i.App, developer: i.developer, responder: user}}
}

// colleague is another responder, bound in one namespace or everywhere.
func (i *incident) colleague(name, namespace string) *incident {
	i.t.Helper()
	return i.as(i.world.User(i.t, i.Name+"-"+name+"@example.com").Grant(i.t, namespace, cluster.Editor, cluster.Responder).In(i.t, i.Namespace))
}

// run pastes a command, which must succeed and print each of says. It returns the standard output.
func (i *incident) run(command string, says ...string) string {
	i.t.Helper()
	return i.saying(i.responder.Shell(i.t, command).Must(i.t), says).Stdout
}

// fails pastes a command, which must fail and print each of says. It returns all that was printed.
func (i *incident) fails(command string, says ...string) string {
	i.t.Helper()
	result := i.responder.Shell(i.t, command)
	if result.OK() {
		i.t.Fatalf("this should have failed:\n%s", result)
	}
	return i.saying(result, says).Stdout + result.Stderr
}

func (i *incident) saying(result cluster.Result, says []string) cluster.Result {
	i.t.Helper()
	i.t.Log(result)
	for _, text := range says {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			i.t.Errorf("%q is missing from the output of %s", text, result.Command)
		}
	}
	return result
}

// offered finds the commands that a message offers for pasting.
func (i *incident) offered(message, verb string) []string {
	i.t.Helper()
	var commands []string
	for line := range strings.Lines(message) {
		if at := strings.Index(line, "kubectl gitonly "+verb); at >= 0 {
			commands = append(commands, strings.TrimSpace(line[at:]))
		}
	}
	if len(commands) == 0 {
		i.t.Fatalf("no %s command is offered in:\n%s", verb, message)
	}
	return commands
}

func (i *incident) breakGlass() {
	i.t.Helper()
	i.run("kubectl gitonly break-glass deployment/checkout --for 30m --reason 'INC-42: checkout is down'", "is open until")
}

func (i *incident) isDenied() {
	i.t.Helper()
	i.fails("kubectl scale deployment/checkout --replicas=77", "denied the request")
}

// expire makes the checkout's window run out, without a close.
func (i *incident) expire() {
	i.t.Helper()
	i.run("kubectl annotate --overwrite deployment/checkout gitonly.dev/break-glass=3s")
	time.Sleep(3 * time.Second)
}

// healAgainAndAgain is the engine at its most insistent.
func (i *incident) healAgainAndAgain() {
	i.t.Helper()
	i.SelfHeal(i.t)
	i.SelfHeal(i.t)
	i.Sync(i.t)
}

// checkoutHas compares the live Deployment, written like "3 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info".
func (i *incident) checkoutHas(want string) {
	i.t.Helper()
	if got := i.checkoutNow(); got != want {
		i.t.Fatalf("the checkout has %s\n              want %s\nThe records: %s", got, want, i.dump(i.windows()))
	}
}

const checkoutAsInGit = "3 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info"

func (i *incident) checkoutNow() string {
	i.t.Helper()
	var deployment struct {
		Spec struct {
			Replicas int
			Template corev1.PodTemplateSpec
		}
	}
	cluster.Must(i.t, json.Unmarshal([]byte(i.dump(i.Live(i.t, "Deployment/checkout"))), &deployment))
	container := deployment.Spec.Template.Spec.Containers[0]
	var env []string
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	_, tag, _ := strings.Cut(container.Image, ":")
	return fmt.Sprintf("%d replicas, %s, %s", deployment.Spec.Replicas, tag, strings.Join(env, " "))
}

func (i *incident) fieldIs(object, jsonPath, want string) {
	i.t.Helper()
	if got := i.responder.Kubectl(i.t, "get", object, "-o", "jsonpath={"+jsonPath+"}").Must(i.t).Stdout; got != want {
		i.t.Fatalf("%s has %s = %q, want %q\nThe records: %s", object, jsonPath, got, want, i.dump(i.windows()))
	}
}

func (i *incident) dump(value any) string {
	i.t.Helper()
	text, err := json.Marshal(value)
	cluster.Must(i.t, err)
	return string(text)
}

// windows are the records in the shop's namespace, and those of its owner.
func (i *incident) windows() []v1alpha1.BreakGlass {
	i.t.Helper()
	var list v1alpha1.BreakGlassList
	cluster.Must(i.t, i.world.Client.List(i.t.Context(), &list))
	for n := range list.Items {
		list.Items[n].ManagedFields = nil
	}
	return slices.DeleteFunc(list.Items, func(window v1alpha1.BreakGlass) bool {
		return window.Namespace != i.Namespace && (window.Spec.Target.Name != i.Name || v1alpha1.IsRestored(&window))
	})
}

func (i *incident) onlyWindow() v1alpha1.BreakGlass {
	i.t.Helper()
	windows := i.windows()
	if len(windows) != 1 {
		i.t.Fatalf("want one record, got %s", i.dump(windows))
	}
	return windows[0]
}

// soon allows for the guard's housekeeping on a busy machine.
func (i *incident) soon(check func() error) {
	i.t.Helper()
	cluster.EventuallyWithin(i.t, cluster.Patience/2, check)
}

// outcomesAre waits until the recorded changes are exactly these, each written like "env[BANNER].value Held".
func (i *incident) outcomesAre(want ...string) {
	i.t.Helper()
	slices.Sort(want)
	i.soon(func() error {
		var got []string
		for _, window := range i.windows() {
			for _, change := range window.Status.Changes {
				got = append(got, strings.TrimPrefix(change.Path, "spec.template.spec.containers[app].")+" "+string(change.Outcome))
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the outcomes are %q, want %q", got, want)
		}
		return nil
	})
}

func (i *incident) events() []corev1.Event {
	i.t.Helper()
	var list corev1.EventList
	cluster.Must(i.t, i.world.Client.List(i.t.Context(), &list, client.InNamespace(i.Namespace)))
	return list.Items
}

// eventSays waits for an Event whose reason and message, together, have all the words.
func (i *incident) eventSays(words ...string) {
	i.t.Helper()
	i.soon(func() error {
		var all []string
		for _, event := range i.events() {
			text := event.Reason + ": " + event.Message
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
				i.t.Log(text)
				return nil
			}
			all = append(all, text)
		}
		return fmt.Errorf("no Event says %q among:\n%s", words, strings.Join(all, "\n"))
	})
}

// gaugeIs waits until every replica reports a value.
func (i *incident) gaugeIs(want float64, name string, labels ...string) {
	i.t.Helper()
	i.soon(func() error {
		for _, replica := range i.world.guard.Replicas() {
			if got := replica.Metrics(i.t).Sum(name, labels...); got != want {
				return fmt.Errorf("%s%q is %v, want %v", name, labels, got, want)
			}
		}
		return nil
	})
}

// clone writes files to a new folder, which stands for a checkout.
func (i *incident) clone(files map[string]string) string {
	i.t.Helper()
	dir := i.t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		cluster.Must(i.t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o750), os.WriteFile(name, []byte(content), 0o600)))
	}
	return dir
}

func (i *incident) read(path ...string) string {
	i.t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	cluster.Must(i.t, err)
	return string(content)
}
