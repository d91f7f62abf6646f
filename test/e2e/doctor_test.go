package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// clinic is a cluster that doctor examines again and again, as an admin adopts the guard.
type clinic struct {
	*world

	// provoked and quiet are the checks that a test has seen to find something, and to find nothing.
	provoked, quiet map[string]bool
}

type checkup struct {
	Checks   []struct{ ID, Status, Reason string }
	Findings []doctorFinding

	clinic   *clinic
	exitCode int
}

type doctorFinding struct {
	ID, Message string
	Fix         struct{ Advice, Command, Values string }
}

func (c *clinic) examine(t *testing.T, user *cluster.User, args ...string) *checkup {
	t.Helper()
	result := user.Kubectl(t, append([]string{"gitonly", "doctor", "-o", "json"}, args...)...)
	report := &checkup{clinic: c, exitCode: result.ExitCode}
	if err := json.Unmarshal([]byte(result.Stdout), report); err != nil {
		t.Fatalf("%v\n%s", err, result)
	}
	return report
}

// examineUntil waits for what takes the guard or the API server a moment.
func (c *clinic) examineUntil(t *testing.T, id, status string) (report *checkup) {
	t.Helper()
	cluster.EventuallyWithin(t, cluster.Patience/2, func() error {
		if report = c.examine(t, c.Admin); report.status(id) != status {
			return fmt.Errorf("%s is %s, want %s: %+v", id, report.status(id), status, report.of(id))
		}
		return nil
	})
	return report
}

func (r *checkup) status(id string) string {
	for _, check := range r.Checks {
		if check.ID == id {
			return check.Status
		}
	}
	return "not a check"
}

func (r *checkup) of(id string) []doctorFinding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(finding doctorFinding) bool { return finding.ID != id })
}

// finds wants one finding for each text, and no other. It returns them in that order.
func (r *checkup) finds(t *testing.T, id string, texts ...string) []doctorFinding {
	t.Helper()
	found, ordered := r.of(id), make([]doctorFinding, len(texts))
	for i, text := range texts {
		at := slices.IndexFunc(found, func(finding doctorFinding) bool {
			return strings.Contains(finding.Message, text) && finding.Fix.Advice != ""
		})
		if at < 0 || len(found) != len(texts) {
			t.Errorf("%s is %s with %+v\nwant %q", id, r.status(id), found, texts)
			return ordered
		}
		ordered[i] = found[at]
	}
	r.clinic.provoked[id] = true
	return ordered
}

func (r *checkup) passes(t *testing.T, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if r.clinic.quiet[id] = true; r.status(id) != "passed" {
			t.Errorf("%s is %s with %+v", id, r.status(id), r.of(id))
		}
	}
}

func (r *checkup) exits(t *testing.T, want int) {
	t.Helper()
	if r.exitCode != want {
		t.Errorf("the exit code is %d, want %d: %+v", r.exitCode, want, r.Checks)
	}
}

// follow pastes the commands of some fixes, and upgrades the guard with their values.
func (c *clinic) follow(t *testing.T, findings ...doctorFinding) {
	t.Helper()
	var last string
	for _, finding := range findings {
		switch fix := finding.Fix; {
		case fix.Command != "":
			c.Admin.Shell(t, fix.Command).Must(t)
		case fix.Values == "":
			t.Fatalf("there is nothing to follow in %+v", finding)
		case last != fix.Values:
			last = fix.Values
			var values cluster.Values
			cluster.Must(t, yaml.Unmarshal([]byte(last), &values))
			c.guard.Upgrade(t, values)
		}
	}
}

func (c *clinic) admin(t *testing.T, line string) {
	t.Helper()
	c.Admin.Shell(t, line).Must(t)
}

// deploy gives an app the checkout's Deployment, and more manifests.
func (c *clinic) deploy(t *testing.T, engine standin.Engine, name, more string, ownerPatches ...string) *standin.App {
	t.Helper()
	return c.gitops.Deploy(t, engine, name, standin.Shop(t, name).Only(t, "Deployment/checkout").With(t, more), ownerPatches...)
}

// leaveSync makes an app OutOfSync, with the Event that Argo CD would have left.
func (c *clinic) leaveSync(t *testing.T, app *standin.App, ago time.Duration) {
	t.Helper()
	app.CommitPatch(t, "Deployment/checkout", "spec: {minReadySeconds: 5}")
	app.Refresh(t)
	c.Admin.Apply(t, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "argocd", "name": %[1]q},
		"involvedObject": {"kind": "Application", "namespace": "argocd", "name": %[1]q, "uid": %[2]q}, "lastTimestamp": %[3]q,
		"reason": "ResourceUpdated", "message": "Updated sync status: Synced -> OutOfSync"}`, app.Name, app.Owner(t).GetUID(), timeAgo(ago)))
}

func timeAgo(ago time.Duration) string { return time.Now().Add(-ago).UTC().Format(time.RFC3339) }

func claimManifest(annotations string) string {
	return fmt.Sprintf(`
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {%s}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`, annotations)
}

func engineManifest(kind, namespace, account, image, args string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: %s
metadata: {namespace: %s, name: %s}
spec:
  selector: {matchLabels: {app: engine}}
  template:
    metadata: {labels: {app: engine}}
    spec: {serviceAccountName: %[3]s, containers: [{name: main, image: "registry.example.com/%s", args: [%s]}]}
`, kind, namespace, account, image, args)
}

// The steps share one cluster, and each builds on those before it.
func TestDoctorGuidesAnAdminThroughAdoptingTheGuard(t *testing.T) {
	t.Parallel()
	started := cluster.Start(t, cluster.Options{})
	c := &clinic{
		world:    &world{Cluster: started, gitops: standin.Install(t, started)},
		provoked: map[string]bool{}, quiet: map[string]bool{},
	}

	t.Run("a well-run cluster lacks only the guard", c.wellRun)
	t.Run("a viewer is told what could not be checked", c.viewer)
	t.Run("risky apps are named before the guard is installed", c.riskyApps)
	c.guard = c.InstallGuard(t, cluster.GuardOptions{Values: cluster.Values{"mode": "warn", "replicas": 1}})
	t.Run("warn mode shows who would be denied", c.warnMode)
	t.Run("unknown engines are named, and the suggested values mend that", c.unknownEngines)
	t.Run("responders and what they left behind are named", c.responders)
	t.Run("a suspension and a pin that have lost their window are named", c.orphanedPause)
	t.Run("people in pods, switches and a blanket exemption are named", c.quietExemptions)
	t.Run("API groups that the webhooks leave out are named", c.narrowedGroups)
	t.Run("a silent hub and an unguarded spoke are named", c.hubsAndSpokes)
	t.Run("a guard that does not enforce is caught", c.brokenGuard)

	for _, check := range c.examine(t, c.Admin).Checks {
		// Every cluster has admins to list among its responders, so that check is tested for whom it leaves out.
		if !c.provoked[check.ID] || !c.quiet[check.ID] && check.ID != "responders" {
			t.Errorf("%s was provoked: %v, and seen quiet: %v", check.ID, c.provoked[check.ID], c.quiet[check.ID])
		}
	}
}

// wellRun comes as near to each finding as it can without deserving it.
func (c *clinic) wellRun(t *testing.T) {
	c.Admin.Apply(t, engineManifest("StatefulSet", "argocd", "argocd-application-controller", "argocd:v3.5.1", "/usr/local/bin/argocd-application-controller")+
		engineManifest("Deployment", "argocd", "argocd-server", "argocd:v3.5.1", "/usr/local/bin/argocd-server")+
		engineManifest("Deployment", "flux-system", "kustomize-controller", "fluxcd/kustomize-controller:v1.9.4", "--watch-all-namespaces")+
		engineManifest("Deployment", "default", "not-flux", "another/helm-controller:v1", ""))
	c.admin(t, "kubectl -n argocd create configmap argocd-cm && kubectl label namespace default gitonly.dev/mode=enforce")

	c.deploy(t, standin.ArgoCDClientSide, "careful", explainedAutoscaler+claimManifest(`argocd.argoproj.io/sync-options: "Delete=false, Prune=false"`), `spec:
  ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas, /spec/minReadySeconds]}]
  syncPolicy: {automated: {prune: true}, syncOptions: [RespectIgnoreDifferences=true]}`)
	c.admin(t, `kubectl -n careful rollout restart deployment/checkout && kubectl -n careful patch deployment/checkout -p 'spec: {minReadySeconds: 3}'`)

	// Flux itself takes away what kubectl adds.
	tidy := c.deploy(t, standin.Flux, "tidy", explainedAutoscaler+claimManifest("kustomize.toolkit.fluxcd.io/prune: disabled"))
	tidy.CommitPatch(t, "Deployment/checkout", "spec: {replicas: null}")
	tidy.Sync(t)
	c.admin(t, "kubectl -n tidy set env deployment/checkout DEBUG=1")

	// This one was applied by hand before Argo CD adopted it, is synced by hand, and has only just fallen behind.
	c.CreateNamespace(t, "adopted")
	c.Admin.In(t, "adopted").Apply(t, standin.Shop(t, "adopted").Only(t, "Deployment/checkout").YAML(t))
	adopted := c.deploy(t, standin.ArgoCDClientSide, "adopted", claimManifest(""), "spec: {syncPolicy: {automated: {enabled: false, selfHeal: false, prune: true, allowEmpty: true}}}")
	c.leaveSync(t, adopted, time.Second)

	report := c.examine(t, c.Admin, "--out-of-sync-for=1h")
	report.finds(t, "guard-missing", "not installed")
	report.exits(t, 2)
	report.passes(t, "engine-identity", "flux-default-account", "tracking-label", "tracking-collides-with-helm", "namespace-mode", "unmarked-objects",
		"orphaned-pause", "would-deny", "everyone-responds", "unsettled-window", "added-by-hand", "replicas-under-hpa", "ignore-not-respected", "no-self-heal", "out-of-sync",
		"prune-allow-empty", "prune-volume-claim")
	c.examine(t, c.Admin, "--skip=guard-missing", "--fail-on=warning").exits(t, 0)
	adopted.Sync(t)
}

func (c *clinic) viewer(t *testing.T) {
	viewer := c.User(t, "viewer@example.com")
	report := c.examine(t, viewer)
	report.exits(t, 2)
	for _, check := range report.Checks {
		// Discovery shows anyone that there are no records.
		if check.Status != "incomplete" && !slices.Contains([]string{"unsettled-window", "link-down", "spoke-unguarded", "spokes"}, check.ID) {
			t.Errorf("someone who may read nothing got %+v", check)
		}
	}
	if len(report.Findings) > 0 {
		t.Errorf("someone who may read nothing got %+v", report.Findings)
	}

	text := viewer.Kubectl(t, "gitonly", "doctor", "--fail-on=never").Must(t)
	t.Log(text)
	wantPrinted(t, text, "NOT FULLY CHECKED", "no-self-heal: you may not list applications.argoproj.io")
	_, command, _ := strings.Cut(text.Stdout, "kubectl create clusterrole")
	command, _, _ = strings.Cut(command, "\n")
	c.admin(t, "kubectl create clusterrole"+command)
	c.examine(t, viewer.Grant(t, cluster.Everywhere, "gitonly-doctor")).passes(t, "no-self-heal", "engine-identity", "everyone-responds")
}

func (c *clinic) riskyApps(t *testing.T) {
	risky := c.deploy(t, standin.ArgoCDClientSide, "risky", explainedAutoscaler+claimManifest(""), `spec:
  ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}]
  syncPolicy: {automated: {selfHeal: false, prune: true, allowEmpty: true}}`)
	c.leaveSync(t, risky, 20*time.Minute)
	c.deploy(t, standin.ArgoCDServerSide, "drifted", "")
	fluxed := c.deploy(t, standin.Flux, "fluxed", explainedAutoscaler+claimManifest(""))
	c.Admin.Apply(t, `{"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"namespace": "flux-system", "name": "cache"}, "spec": {}}`)
	for _, line := range []string{
		`kubectl -n risky patch deployment/checkout -p 'spec: {template: {spec: {containers: [{name: sidecar, image: proxy}]}}}'`,
		"kubectl -n risky annotate pvc/data argocd.argoproj.io/tracking-id-",
		`kubectl -n risky patch pvc/data --type=merge -p '{"metadata": {"managedFields": [{}]}}'`,
		"kubectl -n drifted set env deployment/checkout DEBUG=1",
		"kubectl -n fluxed set env deployment/checkout DEBUG=1 --field-manager=flux-client-side-apply",
		`kubectl -n flux-system patch helmrelease/cache --subresource=status --type=merge -p 'status: {conditions: [{type: Ready, status: "False", reason: UpgradeFailed, lastTransitionTime: "` + timeAgo(time.Hour) + `"}]}'`,
	} {
		c.admin(t, line)
	}
	// Only a later reconcile, by a clock of whole seconds, shows that Git does not have what Flux left alone.
	time.Sleep(time.Second)
	fluxed.Sync(t)

	report := c.examine(t, c.Admin, "--skip=guard-missing")
	report.exits(t, 0)
	report.finds(t, "replicas-under-hpa", "Deployment risky/checkout has spec.replicas", "Deployment fluxed/checkout has spec.replicas")
	report.finds(t, "prune-volume-claim", "PersistentVolumeClaim risky/data", "PersistentVolumeClaim fluxed/data")
	report.finds(t, "out-of-sync", "argocd/risky has been OutOfSync for 2", "flux-system/cache has not been Ready for 1h")
	report.finds(t, "unmarked-objects", "PersistentVolumeClaim risky/data")
	report.finds(t, "added-by-hand", "see: spec.template.spec.containers[sidecar] (kubectl-patch).",
		"see: spec.template.spec.containers[app].env[DEBUG] (kubectl-set).", "see: spec.template.spec.containers[app].env[DEBUG] (flux-client-side-apply).")
	text := c.Admin.Kubectl(t, "gitonly", "doctor", "--skip=guard-missing", "--fail-on=warning")
	if t.Log(text); text.ExitCode != 2 {
		t.Error("warnings do not fail --fail-on=warning")
	}

	c.follow(t, slices.Concat(
		report.finds(t, "ignore-not-respected", "Application argocd/risky"),
		report.finds(t, "no-self-heal", "Application argocd/risky", "HelmRelease flux-system/cache"),
		report.finds(t, "prune-allow-empty", "Application argocd/risky"))...)
	report = c.examine(t, c.Admin)
	report.passes(t, "ignore-not-respected", "no-self-heal", "prune-allow-empty")
	report.finds(t, "replicas-under-hpa", "Deployment fluxed/checkout")
}

func (c *clinic) warnMode(t *testing.T) {
	for manager, user := range map[string]*cluster.User{
		"kubectl-patch":     c.User(t, "dev@example.com"),
		"deploy-bot":        c.ServiceAccount(t, "ci", "bot"),
		"argocd-controller": c.User(t, "hub"),
	} {
		user.Grant(t, "drifted", cluster.Editor).Kubectl(t, "-n", "drifted", "set", "image", "deployment/checkout", "app="+manager, "--field-manager="+manager).Must(t)
	}
	var report *checkup
	cluster.Eventually(t, func() error {
		if report = c.examine(t, c.Admin); len(report.of("would-deny")) < 3 {
			return errors.New("the records are not written yet")
		}
		return nil
	})
	report.passes(t, "guard-missing", "guard-config", "guard-crds", "guard-not-ready", "guard-not-enforcing")
	report.exits(t, 0)

	denied := report.finds(t, "would-deny", "dev@example.com would have been denied 1 write, to Deployment drifted/checkout", "system:serviceaccount:ci:bot", "hub ")
	wantPrinted(t, c.Admin.Shell(t, denied[0].Fix.Command).Must(t), "dev@example.com")
	if !strings.Contains(denied[1].Fix.Values, "controllers:") || !strings.Contains(denied[2].Fix.Values, "engines:") {
		t.Errorf("the suggestions are %+v", denied)
	}
	c.admin(t, "kubectl label namespace tidy gitonly.dev/mode=audit")
	c.follow(t, slices.Concat(denied[1:], report.finds(t, "cluster-mode", "mode is warn"))...)

	report = c.examine(t, c.Admin)
	report.passes(t, "cluster-mode", "guard-not-enforcing")
	report.finds(t, "would-deny", "dev@example.com")
	c.follow(t, report.finds(t, "namespace-mode", "Namespace tidy is in audit mode")...)
	c.examine(t, c.Admin, "--since=1s").passes(t, "namespace-mode", "would-deny")

	// Someone who may patch but cannot see the mode must not take an audited namespace's silence for a broken guard.
	c.admin(t, "kubectl label namespace adopted gitonly.dev/mode=audit && kubectl create clusterrole patcher --verb=list,patch --resource=deployments")
	if status := c.examine(t, c.User(t, "patcher@example.com").Grant(t, cluster.Everywhere, "patcher")).status("guard-not-enforcing"); status != "incomplete" {
		t.Errorf("a probe in an unknown mode is %s", status)
	}
	c.admin(t, "kubectl label namespace adopted gitonly.dev/mode-")

	// The guard does not object to an engine, which must not be mistaken for a guard that lets everyone by.
	if status := c.examine(t, c.gitops.ApplicationController).status("guard-not-enforcing"); status != "incomplete" {
		t.Errorf("an engine's probe is %s", status)
	}
}

func (c *clinic) unknownEngines(t *testing.T) {
	c.CreateNamespace(t, "delivery")
	c.Admin.Apply(t, engineManifest("StatefulSet", "delivery", "cd-controller", "argocd:v2.14.0", "argocd-application-controller")+
		engineManifest("Deployment", "delivery", "argocd-server", "argocd:v2.14.0", "argocd-server")+
		engineManifest("Deployment", "delivery", "helm-controller", "fluxcd/helm-controller:v1.6.0", "--default-service-account=tenant"))
	c.admin(t, "kubectl -n delivery create configmap argocd-cm")

	report := c.examine(t, c.Admin)
	report.exits(t, 2)
	identities := report.finds(t, "engine-identity", "delivery:cd-controller", "delivery:argocd-server", "delivery:helm-controller")
	if !strings.Contains(identities[0].Fix.Values, "- hub\n") {
		t.Errorf("the suggestion drops an engine that is set today:\n%s", identities[0].Fix.Values)
	}
	c.follow(t, slices.Concat(identities, report.finds(t, "flux-default-account", `account "tenant"`))...)
	c.examine(t, c.Admin).passes(t, "engine-identity", "flux-default-account", "tracking-label")

	// Label tracking needs its value only for an object that has no entry of Argo CD's in its managedFields.
	c.admin(t, `kubectl -n delivery patch configmap/argocd-cm -p 'data: {application.resourceTrackingMethod: label}'`)
	c.Admin.Apply(t, `
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: delivery, name: restored, labels: {app.kubernetes.io/instance: legacy}}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {namespace: delivery, name: legacy}
spec: {destination: {name: in-cluster}, syncPolicy: {automated: {selfHeal: true}}}
status: {resources: [{version: v1, kind: ConfigMap, namespace: delivery, name: restored, status: Synced}]}`)
	c.follow(t, c.examine(t, c.Admin).finds(t, "tracking-label", "delivery/argocd-cm")...)
	report = c.examine(t, c.Admin)
	report.passes(t, "tracking-label")
	c.admin(t, "kubectl -n delivery delete application/legacy")
	c.follow(t, report.finds(t, "tracking-collides-with-helm", "delivery/argocd-cm")...)
	c.examine(t, c.Admin).passes(t, "tracking-collides-with-helm")
}

func (c *clinic) responders(t *testing.T) {
	c.examine(t, c.Admin).finds(t, "no-responders", "Nobody")
	responder := c.User(t, "oncall@example.com").Grant(t, "careful", cluster.Editor, cluster.Responder).In(t, "careful")
	c.admin(t, "kubectl -n tidy create rolebinding all --clusterrole=gitonly-responder --group=system:authenticated")
	responder.Shell(t, "kubectl gitonly break-glass deployment/checkout --reason INC-7 && kubectl set env deployment/checkout FIX=1").Must(t)

	report := c.examine(t, c.Admin)
	report.passes(t, "no-responders", "unsettled-window")
	report.finds(t, "everyone-responds", "RoleBinding tidy/all lets all of system:authenticated")
	// Editors are not among them, and nor are the engines and their UI, though they are cluster admins.
	report.finds(t, "responders", "oncall@example.com may break glass in namespace careful", "group system:masters may break glass everywhere",
		"group system:authenticated", "group gitonly:emergency needs no window")

	responder.Kubectl(t, "gitonly", "close", "deployment/checkout", "--yes").Must(t)
	report = c.examine(t, c.Admin)
	report.finds(t, "added-by-hand", "risky/checkout", "drifted/checkout", "fluxed/checkout")
	fix := report.finds(t, "unsettled-window", "Deployment careful/checkout spec.template.spec.containers[app].env[FIX]")[0].Fix
	wantPrinted(t, responder.Shell(t, fix.Command).Must(t), "FIX")
	responder.Shell(t, strings.Replace(fix.Command, " patch ", " revert ", 1)).Must(t)
	c.examineUntil(t, "unsettled-window", "passed")
}

func (c *clinic) narrowedGroups(t *testing.T) {
	c.examine(t, c.Admin).passes(t, "unguarded-groups")
	c.guard.Upgrade(t, cluster.Values{"webhook": cluster.Values{"apiGroups": []string{"", "autoscaling"}}})
	wantPrinted(t, c.Admin.Kubectl(t, "gitonly", "explain", "-n", "tidy", "deployment/checkout").Must(t), `leaves out the group "apps"`)

	report := c.examine(t, c.Admin)
	report.passes(t, "guard-not-enforcing")
	c.follow(t, report.finds(t, "unguarded-groups", "Deployment careful/checkout")...)
	c.examine(t, c.Admin).passes(t, "unguarded-groups")
	cluster.Eventually(t, func() error {
		if result := c.Admin.Kubectl(t, "-n", "drifted", "set", "image", "deployment/checkout", "app=other", "--dry-run=server"); !strings.Contains(result.Stderr, "would deny") {
			return fmt.Errorf("the suggested groups leave Deployments unguarded: %s", result)
		}
		return nil
	})
}

// hubsAndSpokes writes the records as a link would. TestTheLink has a real one.
func (c *clinic) hubsAndSpokes(t *testing.T) {
	t.Log("The engines that were added to the values may be hubs, until an admin says that they are not.")
	c.follow(t, c.examine(t, c.Admin).finds(t, "hub", "may belong to a hub with no link")...)
	c.examine(t, c.Admin).passes(t, "link-down", "spoke-unguarded", "hub", "spokes")
	hub, now := c.ArgoCDManager(t), time.Now().UTC().Format(time.RFC3339)
	hub.KubectlWithInput(t, fmt.Sprintf(`
{apiVersion: gitonly.dev/v1alpha1, kind: Hub, metadata: {name: central}, spec: {cluster: a, name: central, engine: Argo CD, identity: %[1]q, heartbeat: %[2]q, since: %[2]q}}
---
{apiVersion: gitonly.dev/v1alpha1, kind: Mirror, metadata: {name: far}, spec: {hub: central, identity: %[1]q, object: "{}", owner: {engine: Argo CD, kind: Application, name: far}}}`,
		hub.Name, now), "create", "--field-manager=gitonly-link", "-f", "-").Must(t)
	c.ServiceAccount(t, cluster.GuardNamespace, "gitonly-link").Grant(t, cluster.Everywhere, cluster.Editor).Apply(t, fmt.Sprintf(
		`{apiVersion: gitonly.dev/v1alpha1, kind: Spoke, metadata: {name: east}, spec: {engine: Argo CD, namespace: argocd}, status: {name: east, owners: 1, noGuard: true, reportedAt: %q}}`, now))

	report := c.examine(t, c.Admin)
	report.finds(t, "hub", "writes as "+hub.Name)
	report.finds(t, "spokes", "east, with 1 app")
	report.finds(t, "spoke-unguarded", "east has no guard")
	c.follow(t, c.examineUntil(t, "link-down", "found").finds(t, "link-down", "has been silent")...)
	hub.Kubectl(t, "delete", "mirrors.gitonly.dev", "far", "--ignore-not-found").Must(t)
	c.admin(t, "kubectl delete spokes.gitonly.dev east")
}

func (c *clinic) brokenGuard(t *testing.T) {
	// Someone has narrowed the webhooks, so that a healthy guard is asked about nothing.
	const first = "kubectl patch mutatingwebhookconfiguration zz-gitonly -p 'webhooks: [{name: mutate.gitonly.dev, objectSelector: %s}]'"
	const selector = "kubectl patch validatingwebhookconfiguration gitonly -p 'webhooks: [{name: validate.gitonly.dev, objectSelector: %s}]'"
	c.admin(t, `kubectl -n gitonly-system patch deployment/gitonly --subresource=status -p 'status: {replicas: 1, readyReplicas: 1}'`)
	c.admin(t, fmt.Sprintf(selector, "{matchLabels: {only: this}}"))
	c.examineUntil(t, "guard-not-enforcing", "found").finds(t, "guard-not-enforcing", "gitonly has a selector that the chart did not render")
	c.admin(t, fmt.Sprintf(first, "{matchLabels: {only: this}}"))
	cluster.Eventually(t, func() error {
		return verdictError(c.Admin.Kubectl(t, "gitonly", "doctor", "--fail-on=never"), allow, []string{"the guard did not object"})
	})
	report := c.examine(t, c.Admin)
	report.passes(t, "guard-not-ready")
	c.admin(t, fmt.Sprintf(selector+" && "+first, "null", "null"))
	c.examineUntil(t, "guard-not-enforcing", "passed")

	c.guard.Kill()
	c.admin(t, `kubectl -n gitonly-system patch deployment/gitonly --subresource=status -p 'status: {readyReplicas: 0}'`)
	c.admin(t, `kubectl -n gitonly-system patch configmap/gitonly -p 'data: {config.yaml: "mode: strict"}'`)
	c.admin(t, "kubectl delete mutatingwebhookconfiguration/zz-gitonly crd/auditentries.gitonly.dev --as=root --as-group=system:masters --as-group=gitonly:emergency")
	report = c.examineUntil(t, "guard-crds", "found")
	report.finds(t, "guard-crds", "auditentries.gitonly.dev is missing")
	report.finds(t, "guard-missing", "mutate.gitonly.dev is not registered")
	report.finds(t, "guard-not-ready", "no ready replica")
	report.finds(t, "guard-not-enforcing", "could not ask the guard")
	report.finds(t, "guard-config", `line 1: mode: "strict"`)
	if status := report.status("engine-identity"); status != "incomplete" {
		t.Errorf("with no settings to go by, engine-identity is %s", status)
	}
	if stored := c.Admin.Kubectl(t, "get", "deployments,pvc,hpa", "-A", "-o", "yaml").Must(t).Stdout; strings.Contains(stored, "doctor-probe") {
		t.Error("a probe was stored")
	}
}
