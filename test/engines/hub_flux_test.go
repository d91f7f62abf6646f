package engines

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestASpokesRollbackThatCannotBeRenderedKeepsItsData(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	c := deployUnderKustomizationToSpoke(t, "HelmRelease", runbookShop(t), "spec: {values: {stage: prod}}")
	good, volume := c.releaseBadlyWithAVolume(t)
	c.run(t, c.command("rollback", "--yes", "--to", good), "Could not render")
	c.wantGoodRelease(t)
	c.wantLive(t, "pvc/orders", identityPath, volume)
	c.closeAndWaitForGit(t)
	c.wantLive(t, "pvc/orders", identityPath, volume)
}

func TestASpokesRollbackBindsEveryIdentityOfItsHub(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	f, c, s, other := sharedFlux(t), fluxSpoke.deploy(t, runbookShop(t)), east(t), uniqueName("other")
	deployAs := func(user, patch string) {
		cluster.Must(t, f.Client.Create(t.Context(), s.adminForFlux(t, user, user)))
		s.CreateNamespace(t, user)
		owner := "Kustomization/" + user
		f.Admin.Apply(t, standin.Parse(t, fmt.Sprintf(kustomization, user, c.repo.URL)).Only(t, owner).
			Patch(t, owner, "spec: {kubeConfig: {secretRef: {name: "+user+"}}}").Patch(t, owner, patch).YAML(t))
	}
	deployAs(other, "spec: {sourceRef: {name: "+c.name+"}}")
	neighbour := s.host(t, f.waitUntilReady(t, "Kustomization", other, c.repo).shop())
	c.releaseBadlyWithAVolume(t)
	neighbour.waitForLive(t, "pvc/orders", namePath, "orders")
	volume := neighbour.live(t, "pvc/orders", identityPath)

	c.Admin.KubectlWithInput(t, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}},
  metadata: {namespace: %s, name: next-door, labels: {kustomize.toolkit.fluxcd.io/namespace: flux-system, kustomize.toolkit.fluxcd.io/name: %s}}}`, c.name, other),
		"create", "--field-manager=kustomize-controller", "-f", "-").Must(t)

	// The responder may not annotate the neighbour's claim, so it is the rollback's limit that keeps it.
	c.oncall.Grant(t, other, cluster.Responder)
	s.waitForHeartbeat(t)
	c.run(t, c.command("rollback", "--yes"), other)
	c.wantGoodRelease(t)
	c.wantLive(t, "pvc/next-door", `{.metadata.annotations.kustomize\.toolkit\.fluxcd\.io/prune}`, "")
	neighbour.waitForLive(t, "configmap/new-feature", namePath, "")
	f.Admin.Kubectl(t, "-n", standin.FluxNamespace, "wait", "kustomization/"+other, "--timeout="+cluster.Patience.String(),
		`--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=PruneFailed`).Must(t)
	neighbour.wantLive(t, "pvc/orders", identityPath, volume)

	t.Log("An identity that comes during the rollback is bound too.")
	late := uniqueName("late")
	deployAs(late, "spec: {suspend: true}")
	cluster.Eventually(t, func() error {
		return lacks(s.Admin.Kubectl(t, "get", "rollbacklimits", "--output=jsonpath={range .items[?(@.spec.windowNamespace=='"+c.name+"')]}{.spec.hubs}{end}").Must(t).Stdout, late)
	})
	c.closeAndWaitForGit(t)
}

func TestASpokesRollbackIsNotOverWhileGitIsDown(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	const hubsClock = time.Minute
	c := fluxSpoke.deploy(t, runbookShop(t))
	_, volume := c.releaseBadlyWithAVolume(t)
	c.run(t, c.command("rollback", "--yes", "--for=90s"))
	bringBack := c.git.TakeDown(c.name)

	time.Sleep(time.Until(c.records(t)[0].EndsAt().Add(hubsClock + 5*time.Second)))
	c.run(t, "kubectl gitonly status", "has NOT said that it has resumed")
	cluster.Must(t, lacks(c.Admin.Kubectl(t, "gitonly", "doctor").Stdout, "has not said that it has resumed Flux Kustomization flux-system/"+c.name))
	hasLimit := func() bool {
		return strings.Contains(c.Admin.Kubectl(t, "get", "rollbacklimits", "--output=name").Must(t).Stdout, "/"+c.name+"-")
	}
	if !hasLimit() {
		t.Error("the limit is gone, although the source still offers the earlier revision")
	}
	bringBack()
	cluster.Must(t, c.engine.(*fluxApp).reconcile(t, "GitRepository", c.name))
	c.waitForBadRelease(t)
	cluster.Eventually(t, func() error { return lacks(fmt.Sprint("has a limit: ", hasLimit()), "false") })
	c.wantLive(t, "pvc/orders", identityPath, volume)
}

func TestASpokeHearsThatItsAppWasResumedOnTheHub(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	c := fluxSpoke.deploy(t, runbookShop(t))
	c.run(t, c.command("pause"), "is paused until")
	onHub := c.hub.User(t, uniqueName("admin"), "gitonly:emergency", "system:masters").In(t, standin.FluxNamespace)
	onHub.Kubectl(t, "patch", c.ownerRef, "--type=merge", "-p", `{"spec": {"suspend": null}}`).Must(t)

	var status string
	cluster.Eventually(t, func() error {
		status = c.oncall.Kubectl(t, "gitonly", "status").Stdout
		return lacks(status, "someone on the hub has resumed the app", "To ask again")
	})
	cluster.Eventually(t, func() error { return lacks(c.oncall.Kubectl(t, "get", "events").Stdout, "has ended before its window") })
	_, again, _ := strings.Cut(status, "To ask again:")
	c.run(t, strings.Split(again, "\n")[0], "is paused until")
	if live := onHub.Kubectl(t, "get", c.ownerRef, "-o", "jsonpath={.spec.suspend}").Must(t).Stdout; live != "true" {
		t.Errorf("suspend is %q", live)
	}
}

// It goes by a watch, since a false answer may stand for only a moment.
func TestAHubDoesNotAnswerASecondRollbackWithTheFirstOnesSuccess(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	c := fluxSpoke.deploy(t, runbookShop(t))
	first := c.repo.Head(t)
	c.rollOut(t)
	c.releaseBadly(t)
	c.run(t, c.command("rollback", "--yes", "--for=1h")) // So the second leaves the window's end as it is.
	earlier := c.records(t)[0].Rollback().At

	watcher, err := client.NewWithWatch(c.Admin.Config(), client.Options{Scheme: c.Client.Scheme()})
	cluster.Must(t, err)
	events, err := watcher.Watch(t.Context(), &v1alpha1.MirrorList{}, client.MatchingFields{"metadata.name": c.records(t)[0].Relay().Mirror},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	cluster.Must(t, err)
	defer events.Stop()
	c.run(t, c.command("rollback", "--yes", "--to", first))
	for limit := time.After(cluster.Patience); ; {
		select {
		case <-limit:
			t.Fatal("the hub never answered the second rollback")
		case event := <-events.ResultChan():
			mirror, isMirror := event.Object.(*v1alpha1.Mirror)
			if !isMirror {
				t.Fatalf("the watch got %v", event.Object)
			}
			if answer := mirror.Spec.Answers[0]; !answer.RollbackAt.Equal(&earlier) {
				if answer.Rollback.Phase == v1alpha1.RollbackSucceeded {
					t.Error("the first answer is Succeeded, before the source can have been pinned")
				}
				return
			}
		}
	}
}

// refusePins adds a policy to the hub that refuses the writes which pin the app's source, if they meet a condition in CEL.
func (c *child) refusePins(t *testing.T, condition string) {
	t.Helper()
	c.hub.Admin.Apply(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [source.toolkit.fluxcd.io], apiVersions: ["*"], operations: [UPDATE], resources: [gitrepositories], resourceNames: [%[1]s]}]}
  validations: [{expression: "!(has(object.spec.ref.commit) && (%[2]s))", message: sources follow a branch here}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, c.name, condition))
	cluster.Eventually(t, func() error {
		probe := c.hub.Admin.Kubectl(t, "patch", "-n", standin.FluxNamespace, "gitrepository/"+c.name, "--dry-run=server", "--type=merge", "-p", `{"spec": {"ref": {"commit": "a"}}}`)
		return lacks(fmt.Sprint("refused: ", !probe.OK()), fmt.Sprint(condition == "true"))
	})
}

func TestASpokesRollbackWithARefusedPinASecondResponderAndAnAdminOnTheHub(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	c := fluxSpoke.deploy(t, runbookShop(t))
	c.releaseBadly(t)
	rollBack := c.command("rollback", "--yes")
	waitForStatus := func(says ...string) (status string) {
		t.Helper()
		cluster.Eventually(t, func() error {
			status = c.oncall.Kubectl(t, "gitonly", "status").Stdout
			return lacks(status, says...)
		})
		return status
	}
	c.refusePins(t, "true")
	c.fails(t, rollBack, "cannot be pinned", "sources follow a branch here", "its window is closed again")
	c.waitUntilSettled(t)

	t.Log("A refusal that no dry run shows keeps the rollback waiting. A second responder then takes it over.")
	c.refusePins(t, "!request.dryRun")
	first := make(chan cluster.Result, 1)
	go func() { first <- c.oncall.Shell(t, rollBack) }()
	waitForStatus("sources follow a branch here")
	second := c.User(t, uniqueName("second")+"@example.com").Grant(t, c.name, "edit", cluster.Responder).In(t, c.name)
	wantSaid(t, second.Shell(t, rollBack+" --timeout=5s"), []string{"Rolling back: setting spec.ref.commit", "the rollback goes on"})
	wantSaid(t, <-first, []string{"another rollback of this app"})

	t.Log("What an admin does on the hub stands.")
	onHub := c.hub.User(t, uniqueName("admin"), "gitonly:emergency", "system:masters").In(t, standin.FluxNamespace)
	onHub.Kubectl(t, "patch", c.ownerRef, "--type=merge", "-p", `{"spec": {"suspend": true}}`).Must(t)
	c.hub.Admin.Kubectl(t, "delete", "validatingadmissionpolicybinding", c.name).Must(t)
	waitForStatus("someone on the hub has suspended the app")
	c.wantLive(t, "deployment/checkout", imagePath, badImage)
	onHub.Kubectl(t, "patch", c.ownerRef, "--type=merge", "-p", `{"spec": {"suspend": null}}`).Must(t)
	c.waitForLive(t, "deployment/checkout", imagePath, goodImage)
	_, again, _ := strings.Cut(waitForStatus("someone on the hub has resumed the app", "To pause it again:"), "To pause it again:")
	cluster.Eventually(t, func() error {
		return lacks(c.oncall.Kubectl(t, "get", "events").Stdout, "no longer confirmed: someone on the hub has resumed")
	})
	c.fails(t, c.command("pause"), "Its source stays pinned")
	c.run(t, strings.Split(again, "\n")[0]+" --yes", "is rolled back, and paused")
	c.closeAndWaitForGit(t)
}
