package engines

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// deployFleet has an ApplicationSet deploy one chart to both spokes, with a values file for each.
func deployFleet(t *testing.T) (inEast, inWest *child) {
	t.Helper()
	a, name := sharedArgoCD(t), uniqueName("shop")
	spokes := []*spoke{east(t), west(t)}
	repo := a.git.NewRepository(t, name)
	template := strings.Replace(runbookShop(t).YAML(t), "replicas: 3", "replicas: {{ .Values.replicas }}", 1)
	repo.Write(t, templateFile, template)
	repo.Write(t, "prod/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
	repo.Write(t, "prod/values.yaml", "replicas: 3\n")
	for _, s := range spokes {
		repo.Write(t, "prod/"+s.name+".yaml", "region: "+s.name+"\n")
	}
	repo.Commit(t)
	spec := argocd.Application(t, name, repo, argocd.ClientSide, autoPrune,
		`spec: {source: {helm: {valueFiles: ["{{name}}.yaml"]}}, destination: {server: "{{server}}"}}`)[0]
	a.Admin.Apply(t, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {namespace: argocd, name: %[1]s}
spec:
  generators: [{clusters: {selector: {matchLabels: {fleet: spokes}}}}]
  template: {metadata: {name: "%[1]s-{{name}}"}, spec: %[2]s}
`, name, standin.Field(spec, "spec")))
	var children []*child
	for _, s := range spokes {
		app := a.app(t, name+"-"+s.name, repo)
		app.WaitUntilSynced(t)
		hosted := s.host(t, app.shop())
		hosted.name, hosted.file = name, templateFile
		children = append(children, newChild(t, hosted, generator{app: app, set: name}, "application/"+app.Name, standin.ArgoCDNamespace))
	}
	t.Cleanup(func() {
		a.Admin.Kubectl(t, "delete", "-n", "argocd", "applicationset/"+name, "--cascade=orphan", "--wait=false")
	})
	return children[0], children[1]
}

func TestAResponderOnOneSpokeOfAFleetNeedsNothingOnTheHub(t *testing.T) {
	t.Parallel()
	c, other := deployFleet(t)
	app, otherApp := c.name+"-east", c.name+"-west"
	if mirrors := east(t).mirrors(t); slices.Contains(mirrors, otherApp) {
		t.Errorf("east has the mirrors %q", mirrors)
	}

	t.Log("A denial names the repository, and the fix holds.")
	wantDenied(t, c.oncall.Kubectl(t, "scale", "deploy/checkout", "--replicas=10"), app, c.repo.URL)
	c.run(t, "kubectl gitonly break-glass --app "+app+" --reason INC-7")
	c.run(t, "kubectl scale deploy/checkout --replicas=10")
	c.Heal(t)
	c.wantLive(t, "deployment/checkout", "{.spec.replicas}", "10")

	t.Log("The fix goes into this spoke's own file, and is in Git with its commit.")
	c.repo.Git(t, "config", "http.receivepack", "true")
	c.run(t, "kubectl gitonly patch --push")
	c.repo.Git(t, "merge", "--ff-only", c.repo.Git(t, "branch", "--list", "--format=%(refname:short)", "gitonly/*"))
	if changed := c.repo.Git(t, "diff", "--name-only", "HEAD^"); changed != "prod/east.yaml" {
		t.Errorf("the fix changed %q", changed)
	}
	c.Notice(t)
	other.Notice(t)
	c.wantCommit(t, c.waitForFates(t, "replicas", inGit)[0])
	other.wantLive(t, "deployment/checkout", "{.spec.replicas}", "3")

	t.Log("A rollback moves this spoke's app, and no other.")
	c.repo.Write(t, templateFile, strings.ReplaceAll(c.repo.Read(t, templateFile), goodImage, badImage))
	c.repo.Commit(t)
	c.Notice(t)
	other.Notice(t)
	c.waitForLive(t, "deployment/checkout", imagePath, badImage)
	c.fails(t, "kubectl gitonly rollback --yes --reason INC-7 --app "+otherApp)
	c.run(t, "kubectl gitonly rollback --yes --reason INC-7 --app "+app)
	c.provoke(t)
	c.wantLive(t, "deployment/checkout", imagePath+" {.spec.replicas}", goodImage+" 10")
	other.waitForLive(t, "deployment/checkout", imagePath, badImage)

	t.Log("The incident is one window, and Git rules again after it.")
	c.run(t, "kubectl gitonly close --yes --app "+app, "no longer pauses")
	c.waitForLive(t, "deployment/checkout", imagePath, badImage)
	c.waitUntilSettled(t)
	if records := c.records(t); len(records) != 1 {
		t.Errorf("the spoke has %d records", len(records))
	}

	t.Log("An auditor of both clusters sees the rows of both.")
	auditorOf := func(w *world) *cluster.User {
		return w.User(t, uniqueName("auditor")).Grant(t, cluster.Everywhere, cluster.Auditor)
	}
	auditor := auditorOf(c.world).WithContext(t, "hub", auditorOf(c.hub)).WithContext(t, "spoke", auditorOf(c.world))
	wantSaid(t, auditor.Kubectl(t, "gitonly", "audit", "-A", "--contexts=hub,spoke", "--app=argocd/"+app).Must(t), []string{"Deployment/checkout", "gitonly-link"})

	t.Log("The hub lists its spokes, and says where a window on their apps belongs.")
	cluster.Eventually(t, func() error {
		return lacks(c.hub.Admin.Kubectl(t, "gitonly", "doctor").Stdout, "east", "west", "enforce")
	})
	wantSaid(t, c.hub.Admin.Kubectl(t, "gitonly", "break-glass", "--app", app, "--reason", "INC-8"), []string{"--context SPOKE"})
	wantSaid(t, c.Admin.Kubectl(t, "gitonly", "doctor"), []string{"argocd-manager"})
}

func TestAPauseOnASpokeEndsByTheHubsClockWithTheLinkDown(t *testing.T) {
	onlyInFullSuite(t)
	link := sharedLink(t)
	t.Cleanup(func() { link.Start(suite) })
	sideBySide(t, []string{argoCDSpoke.name, fluxSpoke.name}, func(t *testing.T, name string, meet meeting) {
		c := spokeLineages[slices.IndexFunc(spokeLineages, func(l lineage) bool { return l.name == name })].deploy(t, runbookShop(t))
		c.run(t, c.command("pause", "--for=70s"), "is paused until")
		c.run(t, "kubectl delete cronjob/report")
		c.run(t, "kubectl scale deploy/checkout --replicas=10")
		meet(func(cluster.T) { link.Kill() })
		c.provoke(t)
		c.wantLive(t, "cronjob/report", namePath, "")

		end := c.records(t)[0].EndsAt()
		cluster.EventuallyWithin(t, time.Until(end)+resumeDelay, func() error { return c.liveError(t, "cronjob/report", namePath, "report") })
		t.Log("A new pause fails at once, a window still opens, and the denial gives the mirror's age.")
		c.fails(t, c.command("pause"), "link")
		wantDenied(t, c.oncall.Kubectl(t, "scale", "deploy/checkout", "--replicas=4"), c.repo.URL)
		c.run(t, c.command("break-glass"))

		meet(func(t cluster.T) { link.Start(t) })
		cluster.Eventually(t, func() error {
			var coverage v1alpha1.CoverageList
			cluster.Must(t, c.Client.List(t.Context(), &coverage))
			return lacks(fmt.Sprint(coverage.Items), string(v1alpha1.GapLinkDown))
		})
	})
}

func TestARehearsalThatTheHubDoesNotAnswerIsNotSaidToRollBack(t *testing.T) {
	onlyInFullSuite(t)
	c, link := argoCDSpoke.deploy(t, runbookShop(t)), sharedLink(t)
	c.releaseBadly(t)
	c.run(t, "kubectl gitonly break-glass --app "+c.name+" --reason INC-1")
	c.waitForHeartbeat(t)
	bringBack := c.git.TakeDown(c.name)
	link.Kill()
	t.Cleanup(func() { link.Start(suite) })
	c.fails(t, c.command("rollback", "--yes"), "The pause, but no rollback, is STILL ASKED FOR")
	bringBack()
	c.run(t, "kubectl gitonly close --yes --app "+c.name)
}

func TestASpokeSaysThatAPauseHasRunOutOnASilentHub(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	t.Parallel()
	const hubsLimit = 40 * time.Second
	hub, values := newWorld(t), cluster.WithLink()
	values["replicas"], values["breakGlass"] = 1, cluster.Values{"maxDuration": hubsLimit.String()}
	hub.guard = hub.InstallGuard(t, cluster.GuardOptions{Values: values})
	s, link, name := newSpoke(t, hub, "south"), hub.guard.RunLink(t), uniqueName("shop")
	app := startArgoCD(t, hub).deploy(t, name, runbookShop(t), argocd.ClientSide, autoPrune, s.argoCDDestination())
	c := newChild(t, s.host(t, app.shop()), app, "application/"+name, standin.ArgoCDNamespace)

	c.run(t, c.command("pause", "--for=30m"), "paused")
	link.Kill()
	cluster.EventuallyWithin(t, hubsLimit+cluster.Patience, func() error {
		return lacks(c.oncall.Kubectl(t, "gitonly", "status").Stdout, "its time on the hub has run out")
	})
	if live := hub.Admin.Kubectl(t, "get", "-n", standin.ArgoCDNamespace, "application/"+name, "-o", "json").Must(t).Stdout; strings.Contains(live, v1alpha1.AnnotationPausedUntil) {
		t.Errorf("the app is still paused on the hub:\n%s", live)
	}
}

func TestASpokeCannotPinASourceThatAnotherClusterShares(t *testing.T) {
	t.Parallel()
	c, other := fluxSpoke.deploy(t, runbookShop(t)), west(t)
	other.CreateNamespace(t, c.name)
	twin := standin.Parse(t, fmt.Sprintf(kustomization, c.name, c.repo.URL)).Only(t, "Kustomization/"+c.name).Patch(t, "Kustomization/"+c.name, other.fluxDestination())
	twin[0].SetName(c.name + "-west")
	c.hub.Admin.Apply(t, twin.YAML(t))
	other.waitForMirror(t, c.name+"-west")
	c.releaseBadly(t)

	if said := c.fails(t, c.command("rollback", "--yes"), "another cluster"); strings.Contains(said, c.name+"-west") {
		t.Errorf("the spoke has learnt the name of another cluster's app:\n%s", said)
	}
	if ref := c.hub.Admin.Kubectl(t, "get", "-n", standin.FluxNamespace, "gitrepository/"+c.name, "--output=jsonpath={.spec.ref}").Must(t).Stdout; ref != `{"branch":"main"}` {
		t.Errorf("the source is at %s", ref)
	}
	c.provoke(t)
	c.wantLive(t, "deployment/checkout", imagePath, badImage)
}

func TestTheGuidesApplicationSetInstallsTheChartOnASpoke(t *testing.T) {
	onlyInFullSuite(t)
	needArgoCD(t)
	t.Parallel()
	hub, s := startArgoCD(t, newWorld(t)), newWorld(t)
	cluster.Must(t, hub.Client.Create(t.Context(), s.ArgoCDManager(t).ClusterSecret(t, "north")))
	app := hub.app(t, "gitonly-north", hub.git.NewRepository(t, "platform"))
	cluster.Must(t, os.CopyFS(app.Repo.Path("charts/gitonly"), os.DirFS(filepath.Join(cluster.Root(t), "charts", "gitonly"))))
	app.Repo.Commit(t)
	guide, err := os.ReadFile(filepath.Join(cluster.Root(t), "docs", "guides", "hubs.md"))
	cluster.Must(t, err)
	values, err := json.Marshal(cluster.HostValues())
	cluster.Must(t, err)
	set := standin.Parse(t, regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(guide))[1])
	hub.Admin.Apply(t, set.Patch(t, "ApplicationSet/gitonly", fmt.Sprintf("spec: {template: {spec: {source: {repoURL: %q, helm: {valuesObject: %s}}}}}", app.Repo.URL, values)).YAML(t))
	app.WaitUntilSynced(t)
	s.RunGuard(t)
	app.Sync(t)
	app.WaitUntilSynced(t)

	shop := hub.deploy(t, uniqueName("shop"), smallShop(t), argocd.ClientSide, "spec: {destination: {server: null, name: north}}")
	wantSaid(t, s.developer.Kubectl(t, "-n", shop.Name, "scale", "deploy/checkout", "--replicas=10").Must(t), []string{"gitonly would deny this"})
}
