package engines

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/gitserver"
	"gitonly.dev/gitonly/test/standin"
)

// child is a shop whose owner is itself managed by a parent, with a responder who has the stock role edit in its namespace only.
type child struct {
	*emergency
	parent engine
	// ownerRef is as kubectl takes it, in ownerNamespace.
	ownerRef, ownerNamespace string
}

// lineage deploys a child. Its name suits a subtest.
type lineage struct {
	name   string
	deploy func(t *testing.T, manifests standin.Manifests) *child
}

var (
	appOfApps            = lineage{"argocd-app-of-apps", deployUnderApplication}
	nestedKustomization  = lineage{"flux-kustomization", func(t *testing.T, m standin.Manifests) *child { return deployUnderKustomization(t, "Kustomization", m) }}
	nestedHelmRelease    = lineage{"flux-helmrelease", func(t *testing.T, m standin.Manifests) *child { return deployUnderKustomization(t, "HelmRelease", m) }}
	generatedApplication = lineage{"argocd-applicationset", deployUnderApplicationSet}

	usualLineages = []lineage{appOfApps, nestedKustomization}
	allLineages   = []lineage{appOfApps, generatedApplication, nestedKustomization, nestedHelmRelease}
	spokeLineages = []lineage{argoCDSpoke, fluxSpoke, fluxHelmSpoke}
	// runbookLineages are those on which every recipe must work as it is printed.
	runbookLineages = []lineage{appOfApps, nestedKustomization, argoCDSpoke, argoCDFleet, fluxSpoke}
)

// forEachChild runs a parallel subtest on a fresh child of each lineage.
func forEachChild(t *testing.T, lineages []lineage, test func(t *testing.T, c *child)) {
	t.Helper()
	for _, l := range lineages {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			test(t, l.deploy(t, runbookShop(t)))
		})
	}
}

func runbookShop(t *testing.T) standin.Manifests {
	t.Helper()
	return standin.Shop(t, "unused").Only(t, "Deployment/checkout", "ConfigMap/checkout", "Secret/checkout", "CronJob/report")
}

const autoPrune = "spec: {syncPolicy: {automated: {prune: true}}}"

func deployUnderApplication(t *testing.T, manifests standin.Manifests) *child {
	t.Helper()
	a, name := sharedArgoCD(t), uniqueName("shop")
	app := a.app(t, name, a.commitManifests(t, name, manifests))
	parent := a.deploy(t, uniqueName("parent"), argocd.Application(t, name, app.Repo, argocd.ClientSide, autoPrune), argocd.ClientSide)
	app.WaitUntilSynced(t)
	return newChild(t, app.shop(), parent, "application/"+name, standin.ArgoCDNamespace)
}

func deployUnderApplicationSet(t *testing.T, manifests standin.Manifests) *child {
	t.Helper()
	a, name := sharedArgoCD(t), uniqueName("shop")
	app := a.app(t, name, a.commitManifests(t, name, manifests))
	a.Admin.Apply(t, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {namespace: argocd, name: %[1]s-set}
spec:
  generators: [{list: {elements: [{name: %[1]s}]}}]
  template: {metadata: {name: "{{name}}"}, spec: %[2]s}
`, name, standin.Field(argocd.Application(t, name, app.Repo, argocd.ServerSide, autoPrune)[0], "spec")))
	t.Cleanup(func() {
		a.Admin.Kubectl(t, "delete", "-n", "argocd", "applicationset/"+name+"-set", "--cascade=orphan", "--wait=false")
	})
	app.WaitUntilSynced(t)
	return newChild(t, app.shop(), generator{app: app, set: name + "-set"}, "application/"+name, standin.ArgoCDNamespace)
}

// generator is an ApplicationSet, which can only be asked to write its Application again.
type generator struct {
	engine
	app *argoApp
	set string
}

func (g generator) Sync(t cluster.T) {
	t.Helper()
	step := uniqueName("step")
	g.app.Admin.Kubectl(t, "patch", "-n", "argocd", "applicationset/"+g.set, "--type=merge",
		"--patch", `{"spec": {"template": {"metadata": {"labels": {"step": "`+step+`"}}}}}`).Must(t)
	g.app.WaitFor(t, "is generated again", func(live *standin.Object) bool { return live.GetLabels()["step"] == step })
}

// commitFor commits manifests as an owner of that kind reads them, and returns the template of such an owner.
func (f *flux) commitFor(t *testing.T, kind, name string, manifests standin.Manifests) (repo *gitserver.Repository, template string) {
	t.Helper()
	if kind != "HelmRelease" {
		return f.commitManifests(t, name, manifests), kustomization
	}
	repo = f.git.NewRepository(t, name)
	repo.Write(t, "prod/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
	repo.Write(t, templateFile, manifests.YAML(t))
	repo.Commit(t)
	return repo, helmRelease
}

func deployUnderKustomization(t *testing.T, kind string, manifests standin.Manifests) *child {
	t.Helper()
	f, name := sharedFlux(t), uniqueName("shop")
	repo, template := f.commitFor(t, kind, name, manifests)
	f.CreateNamespace(t, name)
	parent := f.deployKustomization(t, uniqueName("parent"), standin.Parse(t, fmt.Sprintf(template, name, repo.URL)), "spec: {targetNamespace: null}")
	return newChild(t, f.waitUntilReady(t, kind, name, repo).shop(), parent, strings.ToLower(kind)+"/"+name, standin.FluxNamespace)
}

func newChild(t *testing.T, s *shop, parent engine, ownerRef, ownerNamespace string) *child {
	t.Helper()
	oncall := s.User(t, uniqueName("oncall")+"@example.com").Grant(t, s.name, "edit", cluster.Responder).In(t, s.name)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Admin.Kubectl(t, "get", "breakglasses", "-n", s.name, "--output=jsonpath={.items[*]['spec','status']}").Stdout)
			t.Log(regexp.MustCompile(`.*"level":"(WARN|ERROR)".*\b`+s.name+`\b.*`).FindAllString(sharedGuard.Log(), 3))
			if s.isSpoke() {
				t.Log(cluster.Tail(s.guard.Log(), 8), cluster.Tail(sharedLink(t).Log(), 8))
				t.Log("On the hub:", s.hub.Admin.Kubectl(t, "get", "breakglasses", "--all-namespaces",
					"--output=jsonpath={.items[?(@.spec.owner.name=='"+s.name+"')]['spec','status']}").Stdout)
			}
		}
	})
	return &child{&emergency{s, oncall}, parent, ownerRef, ownerNamespace}
}

func (c *child) isArgoCD() bool { return c.ownerNamespace == standin.ArgoCDNamespace }

// run pastes a command as the responder. It must succeed, and print each of says.
func (c *child) run(t *testing.T, command string, says ...string) string {
	t.Helper()
	return wantSaid(t, c.oncall.Shell(t, command).Must(t), says)
}

// fails is run for a command that must fail.
func (c *child) fails(t *testing.T, command string, says ...string) string {
	t.Helper()
	result := c.oncall.Shell(t, command)
	if result.OK() {
		t.Fatalf("this should have failed:\n%s", result)
	}
	return wantSaid(t, result, says)
}

func wantSaid(t *testing.T, result cluster.Result, says []string) string {
	t.Helper()
	t.Log(result)
	for _, text := range says {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			t.Errorf("%q is missing from the output of %s", text, result.Command)
		}
	}
	return result.Stdout + result.Stderr
}

// getRightsFor has an admin paste the grants that a command asks for under Flux. Under Argo CD, and on a spoke, it must need none.
func (c *child) getRightsFor(t *testing.T, command string) {
	t.Helper()
	if c.isArgoCD() || c.isSpoke() {
		return
	}
	refusal := c.fails(t, command, "nothing was changed", "You may not get or patch")
	c.wantNoTrace(t)
	c.grant(t, refusal)
}

// grant has an admin paste every command in a refusal that creates a role or a binding.
func (c *child) grant(t *testing.T, refusal string) {
	t.Helper()
	for line := range strings.Lines(refusal) {
		if at := strings.Index(line, "kubectl "); at >= 0 && strings.Contains(line, "rolebinding") {
			c.Admin.Shell(t, line[at:]).Must(t)
		}
	}
	// The authorizer hears of bindings in order, so once a later one counts, these do.
	c.User(t, uniqueName("marker")).Grant(t, c.name, cluster.Auditor)
}

// wantNoTrace checks that no verb has left anything behind.
func (c *child) wantNoTrace(t *testing.T) {
	t.Helper()
	if records := c.records(t); len(records) > 0 {
		t.Errorf("a window was recorded: %+v", records)
	}
	c.wantNoConfigMap(t)
}

func (c *child) wantNoConfigMap(t *testing.T) {
	t.Helper()
	if left := c.kubectl(t, "get", "configmaps", "--selector=app.kubernetes.io/managed-by=kubectl-gitonly", "--output=name").Stdout; left != "" {
		t.Errorf("the plugin left %s", left)
	}
}

func (c *child) ownerField(t *testing.T, jsonPath string) string {
	t.Helper()
	return c.hub.Admin.Kubectl(t, "get", "-n", c.ownerNamespace, c.ownerRef, "--output=jsonpath="+jsonPath).Must(t).Stdout
}

// provoke gives the parent and the paused engine every reason to sync, and the time to do it.
func (c *child) provoke(t *testing.T) {
	t.Helper()
	c.parent.Sync(t)
	switch app := c.engine.(type) {
	case *argoApp:
		app.Refresh(t)
		app.Refresh(t)
	case *fluxApp:
		cluster.Must(t, app.reconcile(t, "GitRepository", c.name))
		c.hub.Admin.Kubectl(t, "annotate", "--overwrite", "-n", c.ownerNamespace, c.ownerRef, "reconcile.fluxcd.io/requestedAt="+uniqueName("request")).Must(t)
	}
	// Nothing shows that a sync has not started. Argo CD's self-heal comes within two seconds here.
	time.Sleep(3 * time.Second)
}

const (
	imagePath = "{.spec.template.spec.containers[0].image}"
	goodImage = "registry.example.com/checkout:2.8.0"
	badImage  = "registry.example.com/checkout:2.8.1"
	namePath  = "{.metadata.name}"
)

// withBadRelease has a new image and a new ConfigMap.
func withBadRelease(t *testing.T, manifests standin.Manifests) standin.Manifests {
	t.Helper()
	return manifests.Patch(t, "Deployment/checkout", newImage).With(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: new-feature}, data: {enabled: 'true'}}")
}

// releaseBadly deploys a bad commit, and returns the commit before it.
func (c *child) releaseBadly(t *testing.T) (good string) {
	t.Helper()
	good = c.repo.Head(t)
	c.repo.Write(t, c.file, withBadRelease(t, standin.Parse(t, c.repo.Read(t, c.file))).YAML(t))
	c.repo.Commit(t)
	c.Notice(t)
	c.waitForBadRelease(t)
	return good
}

func (c *child) waitForBadRelease(t *testing.T) {
	t.Helper()
	c.waitForLive(t, "deployment/checkout", imagePath, badImage)
	c.waitForLive(t, "configmap/new-feature", namePath, "new-feature")
}

func (c *child) wantGoodRelease(t *testing.T) {
	t.Helper()
	c.wantLive(t, "deployment/checkout", imagePath, goodImage)
	c.wantLive(t, "configmap/new-feature", namePath, "")
}
