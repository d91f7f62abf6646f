package e2e

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const nextCheckoutRelease = `spec: {template: {spec: {containers: [{name: app, image: "registry.example.com/checkout:2.9.0"}]}}}`

func TestAFixSurvivesSelfHealWhileAnUnrelatedCommitRollsOut(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i.isDenied()
		i.breakGlass()
		i.run("kubectl scale deployment/checkout --replicas=10")
		i.run("kubectl set env deployment/checkout BANNER=down")
		i.healAgainAndAgain()
		i.checkoutHas("10 replicas, 2.8.0, BANNER=down LOG_LEVEL=info")

		i.CommitPatch(i.t, "Deployment/checkout", nextCheckoutRelease)
		i.healAgainAndAgain()
		i.checkoutHas("10 replicas, 2.9.0, BANNER=down LOG_LEVEL=info")
		i.outcomesAre("spec.replicas Held", "env[BANNER].value Held")
		i.run("kubectl gitonly status", "open until", "INC-42", "held        spec.replicas: 3 -> 10", i.responder.Name)
		i.gaugeIs(1, "gitonly_windows_open", "owner_name", i.Name)

		i.run("kubectl gitonly close", "WILL UNDO", "spec.replicas: 3 -> 10", `"checkout" -> "down"`, "is closed")
		i.isDenied()
		i.SelfHeal(i.t)
		i.checkoutHas("3 replicas, 2.9.0, BANNER=checkout LOG_LEVEL=info")
		i.outcomesAre("spec.replicas Reverted", "env[BANNER].value Reverted")
		i.gaugeIs(0, "gitonly_windows_open", "owner_name", i.Name)
	})
}

func TestAFixIsNeverLostWhenTheEnginesWriteLandsOnTheOtherReplica(t *testing.T) {
	const tries = 100
	w := newWorld(t, cluster.Options{}, nil)
	replicas := w.guard.Replicas()
	replicas[0].StopCacheOfWindows(t)
	for _, engine := range standin.Engines {
		t.Run(string(engine)+", under a window on the namespace", func(t *testing.T) {
			for fix, want := range map[string]string{
				"kubectl set env deployment/checkout BANNER=down":                                    "3 replicas, 2.8.0, BANNER=down LOG_LEVEL=info",
				"kubectl set env deployment/checkout BANNER-":                                        "3 replicas, 2.8.0, LOG_LEVEL=info",
				"kubectl scale deployment/checkout --replicas=10":                                    "10 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info",
				"kubectl get deployment/checkout -o yaml | sed s/info/debug/ | kubectl replace -f -": "3 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=debug",
			} {
				w.guard.Pin(replicas[1])
				i := w.newIncident(t, engine)
				i.as(w.Admin.In(t, i.Namespace)).run("kubectl gitonly break-glass --whole-namespace --reason INC-42")
				i.run(fix)
				w.guard.Pin(replicas[0])
				i.healAgainAndAgain()
				i.checkoutHas(want)

				w.guard.Pin(replicas[1])
				i.as(w.Admin.In(t, i.Namespace)).run("kubectl gitonly close")
				i.SelfHeal(t)
				i.checkoutHas(checkoutAsInGit)
				i.fieldIs("deployment/checkout", `.metadata.annotations.gitonly\.dev/break-glass-held`, "")
			}
		})

		t.Run(string(engine), func(t *testing.T) {
			i := w.newIncident(t, engine)
			hands := client.WithFieldOwner(i.responder.Client(t), "kubectl-patch")
			checkout := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: i.Namespace, Name: "checkout"}}
			patch := func(format string, args ...any) client.Patch {
				return client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, format, args...))
			}
			holds := func() float64 { return replicas[0].Metrics(t).Sum("gitonly_holds_total") }

			lost := 0
			w.guard.Pin(replicas[1])
			for try := range tries {
				before := holds()
				// Each try has a new window, of which the other replica has not heard either.
				cluster.Must(t, hands.Patch(t.Context(), checkout, patch(`{
					"metadata": {"annotations": {"gitonly.dev/break-glass": "30m", "gitonly.dev/break-glass-reason": "try %d"}},
					"spec": {"template": {"spec": {"containers": [{"name": "app", "env": [{"name": "BANNER", "value": "try-%[1]d"}]}]}}}}`, try)))
				cluster.Must(t, hands.SubResource("scale").Patch(t.Context(), checkout.DeepCopy(), patch(`{"spec": {"replicas": %d}}`, 10+try), client.WithSubResourceBody(&autoscalingv1.Scale{})))
				w.guard.Pin(replicas[0])
				i.SyncObject(t, "Deployment/checkout")

				if got := i.checkoutNow(); got != fmt.Sprintf("%d replicas, 2.8.0, BANNER=try-%d LOG_LEVEL=info", 10+try, try) {
					lost++
					t.Errorf("try %d left %s", try, got)
				} else if holds() == before {
					t.Fatalf("try %d proves nothing: the other replica held no write", try)
				}
				w.guard.Pin(replicas[1])
				cluster.Must(t, hands.Patch(t.Context(), checkout, patch(`{"metadata": {"annotations": {"gitonly.dev/break-glass": null}}}`)))
				i.SyncObject(t, "Deployment/checkout")
				i.checkoutHas(checkoutAsInGit)
			}
			t.Logf("lost %d of %d", lost, tries)
		})
	}
}

func TestAWindowOutlivesAKilledGuard(t *testing.T) {
	w := newWorld(t, cluster.Options{}, nil)
	for _, engine := range standin.Engines {
		t.Run(string(engine), func(t *testing.T) {
			i := w.newIncident(t, engine, "Secret/checkout")
			i.run("kubectl gitonly break-glass --whole-namespace --reason INC-42")
			i.run("kubectl scale deployment/checkout --replicas=10")
			i.run(`kubectl patch secret/checkout -p '{"stringData": {"api-key": "two"}}'`)
			before := i.onlyWindow()

			w.guard.Kill()
			i.run("kubectl gitonly status", "no guard answers", "live        spec.replicas: 3 -> 10", "unchecked   data.api-key")
			i.fails("kubectl gitonly extend", "no guard answered", "gitonly:emergency")
			i.fails("kubectl gitonly break-glass deployment/checkout --reason again", "no guard answered")
			w.guard.Start(t)

			i.healAgainAndAgain()
			if after := i.onlyWindow(); !reflect.DeepEqual(after.Spec, before.Spec) || !reflect.DeepEqual(withoutEvidence(after), withoutEvidence(before)) {
				t.Errorf("the record was\n%s\nand is\n%s", i.dump(before), i.dump(after))
			}
			i.run("kubectl set env deployment/checkout BANNER=down")
			i.SelfHeal(t)
			i.checkoutHas("10 replicas, 2.8.0, BANNER=down LOG_LEVEL=info")
			i.fieldIs("secret/checkout", ".data.api-key", base64.StdEncoding.EncodeToString([]byte("two")))
		})
	}

	t.Run("nobody is told that a window is open when no guard saw it", func(t *testing.T) {
		i := w.newIncident(t, standin.ArgoCDClientSide)
		w.guard.Uninstall(t)
		i.soon(func() error {
			return i.responder.Kubectl(t, "annotate", "deployment/checkout", "probe=1", "--dry-run=server").Err()
		})
		i.fails("kubectl gitonly break-glass deployment/checkout --reason INC-42", "NOT open", "no guard answered")
		i.fieldIs("deployment/checkout", `.metadata.annotations.gitonly\.dev/break-glass`, "")
	})
}

func TestAdditionsAndRemovalsAreHeldAndReverted(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i.run("kubectl gitonly break-glass --whole-namespace --reason INC-42", "all of namespace")
		i.run("kubectl set env deployment/checkout BANNER- DEBUG=1")
		i.run(`kubectl patch deployment/checkout --type=json -p '[{"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "proxy", "image": "proxy:1"}}]'`)
		i.run(`kubectl patch configmap/checkout -p '{"data": {"timeout": null, "retries": "0"}}'`)
		i.healAgainAndAgain()
		i.checkoutHas("3 replicas, 2.8.0, LOG_LEVEL=info DEBUG=1")
		i.fieldIs("deployment/checkout", ".spec.template.spec.containers[*].name", "app proxy")
		i.fieldIs("configmap/checkout", ".data", `{"currency":"EUR","retries":"0"}`)

		i.run("kubectl gitonly revert --dry-run", "would be undone", "data.retries")
		i.run("kubectl gitonly revert configmap/checkout", "are undone")
		i.fieldIs("configmap/checkout", ".data", `{"currency":"EUR","timeout":"5s"}`)
		i.checkoutHas("3 replicas, 2.8.0, LOG_LEVEL=info DEBUG=1")

		i.run("kubectl gitonly revert", "env[DEBUG]: added", "env[BANNER]: removed", "still open")
		i.healAgainAndAgain()
		i.checkoutHas(checkoutAsInGit)
		i.fieldIs("deployment/checkout", ".spec.template.spec.containers[*].name", "app")
		i.run("kubectl gitonly close", "Closing reverts nothing")
		i.run("kubectl gitonly status", "nothing is unsettled")
	}, "ConfigMap/checkout")
}

func TestASecretsNewValueIsHeldAndShownNowhere(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		const changed, added = "rotated-in-the-night", "added-in-the-night"
		encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
		printed := i.run("kubectl gitonly break-glass secret/checkout --reason 'the key leaked'")
		i.run(fmt.Sprintf(`kubectl patch secret/checkout -p '{"stringData": {"api-key": %q, "spare": %q}}'`, changed, added))
		i.healAgainAndAgain()
		i.fieldIs("secret/checkout", ".data.api-key", encode(changed))
		i.outcomesAre("data.api-key Held", "data.spare Held")

		printed += i.run("kubectl gitonly status", "(hidden)") + i.run("kubectl gitonly status -o json", `"concealed": true`)
		printed += i.run("kubectl gitonly patch", "data.api-key", "never written to Git") + i.run("kubectl gitonly patch -o yaml")
		printed += i.fails("kubectl gitonly patch --write "+i.clone(map[string]string{"prod/shop.yaml": standin.ShopYAML(i.Name)}), "no file was changed")
		printed += i.run("kubectl gitonly close --dry-run -o json", "WILL UNDO", "data.api-key")
		printed += i.fails("kubectl gitonly revert", "data.spare: added (hidden)", "could NOT be undone", "kept out of the record")
		i.fieldIs("secret/checkout", ".data", `{"api-key":"`+encode(changed)+`"}`)
		printed += i.run("kubectl gitonly close")
		i.SelfHeal(i.t)
		i.fieldIs("secret/checkout", ".data.api-key", encode("example-value-one"))
		i.outcomesAre("data.api-key Reverted", "data.spare Reverted")

		i.eventSays("the key leaked")
		for place, text := range map[string]string{
			"what the plugin printed": printed,
			"the records":             i.world.Admin.Kubectl(i.t, "get", "gitonly", "-n", i.Namespace, "-o", "json").Must(i.t).Stdout,
			"the Events":              i.dump(i.events()),
			"the guard's log":         i.world.guard.Log(),
			"the audit log":           i.read(i.world.AuditLog),
		} {
			for _, secret := range []string{changed, added, "example-value-one"} {
				if strings.Contains(text, secret) || strings.Contains(text, encode(secret)) {
					i.t.Errorf("%q is in %s", secret, place)
				}
			}
		}
	}, "Secret/checkout")
}

func TestAScaledCustomResourceIsHeld(t *testing.T) {
	w := newWorld(t, cluster.Options{}, nil)
	for _, engine := range standin.Engines {
		t.Run(string(engine), func(t *testing.T) {
			i := &incident{t: t, world: w, shop: w.newShop(t, engine)}
			group := standin.ShopGroup(i.Name)
			w.guard.Upgrade(t, cluster.Values{"rbac": cluster.Values{"readGroups": []string{group}}})
			queue := "queues." + group + "/orders"
			i.fails("kubectl scale "+queue+" --replicas=9", "denied the request")
			i.run("kubectl gitonly break-glass " + queue + " --reason backlog")
			i.run("kubectl scale " + queue + " --replicas=9")
			i.healAgainAndAgain()
			i.fieldIs(queue, ".spec.workers", "9")
			i.run("kubectl gitonly patch", "spec:\n  workers: 9\n")
			i.run("kubectl gitonly revert", "spec.workers: 2 -> 9")
			i.fieldIs(queue, ".spec.workers", "2")
		})
	}
}

// rolledOut waits until the Deployment controller has made a ReplicaSet of the present template.
func (i *incident) rolledOut() {
	i.t.Helper()
	i.world.NeedControllers(i.t)
	i.soon(func() error {
		var deployment appsv1.Deployment
		cluster.Must(i.t, i.world.Client.Get(i.t.Context(), client.ObjectKey{Namespace: i.Namespace, Name: "checkout"}, &deployment))
		if deployment.Status.ObservedGeneration != deployment.Generation {
			return fmt.Errorf("the controller has not seen generation %d", deployment.Generation)
		}
		return nil
	})
}

func TestARollbackIsHeldAndLeavesTheWindowOpen(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i.rolledOut()
		i.CommitPatch(i.t, "Deployment/checkout", nextCheckoutRelease)
		i.Sync(i.t)
		i.rolledOut()
		i.fails("kubectl rollout undo deployment/checkout", "denied the request")

		i.breakGlass()
		i.run("kubectl rollout undo deployment/checkout")
		i.healAgainAndAgain()
		i.run("kubectl scale deployment/checkout --replicas=10")
		i.checkoutHas("10 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info")
		i.outcomesAre("image Held", "spec.replicas Held")
		i.run("kubectl gitonly patch", "image: registry.example.com/checkout:2.8.0")

		i.run("kubectl gitonly close", "is closed")
		i.SelfHeal(i.t)
		i.checkoutHas("3 replicas, 2.9.0, BANNER=checkout LOG_LEVEL=info")
	})
}

func TestANewValueInGitWinsOverAHeldOne(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i.breakGlass()
		i.run("kubectl scale deployment/checkout --replicas=10")
		i.run("kubectl set env deployment/checkout BANNER=down")
		i.CommitPatch(i.t, "Deployment/checkout", "spec: {replicas: 6}")
		i.healAgainAndAgain()
		i.checkoutHas("6 replicas, 2.8.0, BANNER=down LOG_LEVEL=info")
		i.outcomesAre("spec.replicas Overridden", "env[BANNER].value Held")
		i.eventSays("BreakGlassOverridden", "Git wins", "spec.replicas")
		i.run("kubectl gitonly revert")
		i.checkoutHas("6 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info")
	})
}

func TestAWindowOnTheOwnerCoversAllThatItManages(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		neighbour := i.world.newIncident(i.t, i.Engine)
		lead := i.colleague("lead", cluster.Everywhere)
		lead.run("kubectl gitonly break-glass --app "+i.Name+" --for 1h --reason INC-42", "all of")
		lead.run("kubectl gitonly status", "Nothing has been changed yet")
		lead.fails("kubectl scale deployment/checkout --replicas=10 -n "+neighbour.Namespace, "denied the request")

		// Someone who cannot even see the window can use it.
		i.run("kubectl scale deployment/checkout --replicas=10")
		lead.run(`kubectl patch configmap/checkout -p '{"data": {"timeout": "1s"}}'`)
		i.healAgainAndAgain()
		i.checkoutHas("10 replicas, 2.8.0, BANNER=checkout LOG_LEVEL=info")
		i.fieldIs("configmap/checkout", ".data.timeout", "1s")
		if scope := i.onlyWindow().Spec.Scope; scope != v1alpha1.ScopeOwner {
			i.t.Errorf("the scope is %s", scope)
		}
		i.run("kubectl gitonly status", "where you may not look")
		lead.run("kubectl gitonly status -A", i.responder.Name, "data.timeout")
		lead.run("kubectl gitonly extend --app "+i.Name, "is now open until", "(1h")

		closeIt := lead.offered(lead.fails("kubectl gitonly close deployment/checkout", "changed under another"), "close")[0]
		lead.run(closeIt, "spec.replicas", "data.timeout", "is closed")
		i.isDenied()
		i.SelfHeal(i.t)
		i.checkoutHas(checkoutAsInGit)
	}, "ConfigMap/checkout")
}

func TestAResponderFindsTheirChangeInTheirOwnWindow(t *testing.T) {
	i := underOneEngine(t)
	i.colleague("lead", cluster.Everywhere).run("kubectl gitonly break-glass --app " + i.Name + " --for 2h --reason INC-41")
	i.breakGlass()
	i.run("kubectl scale deployment/checkout --replicas=10")
	i.run("kubectl gitonly patch", "replicas: 10")
	i.run("kubectl gitonly revert")
	i.checkoutHas(checkoutAsInGit)
}

func TestOverlappingWindowsLoseNoChange(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		second := i.colleague("second", i.Namespace)
		i.breakGlass()
		i.run("kubectl scale deployment/checkout --replicas=10")
		second.run("kubectl gitonly break-glass --whole-namespace --for 1h --reason INC-43")
		second.run("kubectl scale deployment/checkout --replicas=20")
		second.run("kubectl set env deployment/checkout BANNER=down")
		i.healAgainAndAgain()
		i.checkoutHas("20 replicas, 2.8.0, BANNER=down LOG_LEVEL=info")
		i.run("kubectl gitonly patch deployment/checkout", "spec.replicas: 3 -> 20", "value: down")

		choices := i.offered(i.fails("kubectl gitonly close", "several windows are open", "INC-42", "INC-43"), "close")
		if len(choices) != 2 {
			i.t.Fatalf("the choices are %q", choices)
		}
		i.run("kubectl gitonly close deployment/checkout", "goes on holding", "Closing reverts nothing")
		i.healAgainAndAgain()
		i.checkoutHas("20 replicas, 2.8.0, BANNER=down LOG_LEVEL=info")

		second.run("kubectl gitonly close", "WILL UNDO", "spec.replicas: 3 -> 20")
		i.SelfHeal(i.t)
		i.checkoutHas(checkoutAsInGit)
		i.outcomesAre("spec.replicas Reverted", "spec.replicas Reverted", "env[BANNER].value Reverted")
	})
}

func TestTwoRespondersAtOnceLoseNoChange(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		const each = 5
		people := []*incident{i, i.colleague("second", i.Namespace)}
		cluster.PluginBinary(i.t)
		results := make([]cluster.Result, len(people))
		var working sync.WaitGroup
		var want []string
		for p, person := range people {
			script := []string{"kubectl gitonly break-glass configmap/checkout --reason INC-42"}
			for n := range each {
				script = append(script, fmt.Sprintf(`kubectl patch configmap/checkout -p '{"data": {"key-%d-%d": "set"}}'`, p, n))
				want = append(want, fmt.Sprintf("data.key-%d-%d Held", p, n))
			}
			working.Go(func() { results[p] = person.responder.Shell(i.t, strings.Join(script, " && ")) })
		}
		working.Go(i.healAgainAndAgain)
		working.Wait()
		for _, result := range results {
			result.Must(i.t)
		}

		i.healAgainAndAgain()
		if data := i.run("kubectl get configmap/checkout -o jsonpath={.data}"); strings.Count(data, `"set"`) != len(want) {
			i.t.Errorf("the ConfigMap has %s", data)
		}
		i.outcomesAre(want...)
		i.run("kubectl gitonly status", people[0].responder.Name, people[1].responder.Name)
		i.run("kubectl gitonly close", "is closed")
		i.fails(`kubectl patch configmap/checkout -p '{"data": {"late": "set"}}'`, "denied the request")
	}, "ConfigMap/checkout")
}

// withoutEvidence is a record's changes, less what the guard goes on learning about them.
func withoutEvidence(record v1alpha1.BreakGlass) []v1alpha1.Change {
	changes := record.DeepCopy().Status.Changes
	for i := range changes {
		changes[i].Evidence, changes[i].Unconfirmed = v1alpha1.Evidence{}, false
	}
	return changes
}
