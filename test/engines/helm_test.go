package engines

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/gitserver"
)

// helmShop is the shop's chart under a real engine, as someone sees it who has rights in its namespace only.
type helmShop struct {
	*world
	t    *testing.T
	name string
	repo *gitserver.Repository
	// deploy has the engine act on the latest commit.
	deploy func()
	user   *cluster.User
	// chartVersion is set under a HelmRelease, which names that as its revision and knows no commit.
	chartVersion string
}

// newHelmShop commits the chart to prod/, with some more files, to a repository that takes pushes.
func (w *world) newHelmShop(t *testing.T, files map[string]string) *helmShop {
	t.Helper()
	name := uniqueName("helm")
	w.CreateNamespace(t, name)
	s := &helmShop{world: w, t: t, name: name, repo: w.git.NewRepository(t, name), user: w.responder(t, name).In(t, name)}
	cluster.Must(t, os.CopyFS(s.repo.Path("prod"), os.DirFS(filepath.Join(cluster.Root(t), "internal/plugin/writeback/gitedit/testdata/shop"))))
	for file, content := range files {
		s.repo.Write(t, file, strings.NewReplacer("NAME", name, "URL", s.repo.URL).Replace(content))
	}
	s.repo.Commit(t)
	s.repo.Git(t, "config", "http.receivepack", "true")
	return s
}

func (s *helmShop) run(command string, says ...string) cluster.Result {
	s.t.Helper()
	result := s.user.Shell(s.t, command).Must(s.t)
	s.t.Log(result)
	for _, text := range says {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			s.t.Errorf("%q is missing from the output", text)
		}
	}
	return result
}

// pushAndMerge runs a command that pushes a branch, merges that, and has the engine deploy it. It returns the commit.
func (s *helmShop) pushAndMerge(command string) string {
	s.t.Helper()
	before := s.repo.Head(s.t)
	var result struct {
		Commits []struct{ Commit, Branch string }
	}
	cluster.Must(s.t, json.Unmarshal([]byte(s.run(command+" -o json").Stdout), &result))
	if len(result.Commits) != 1 || s.repo.Head(s.t) != before {
		s.t.Fatalf("want one new branch and main as it was, got %+v", result)
	}
	s.repo.Git(s.t, "merge", "--ff-only", result.Commits[0].Branch)
	s.t.Log(s.repo.Git(s.t, "show"))
	s.deploy()
	return result.Commits[0].Commit
}

func (s *helmShop) fileIs(name, want string) {
	s.t.Helper()
	if got := s.repo.Read(s.t, name); !strings.HasSuffix(got, want) {
		s.t.Errorf("%s is\n%s\nwant it to end in\n%s", name, got, want)
	}
}

func (s *helmShop) checkoutHas(jsonPath, want string) {
	s.t.Helper()
	cluster.Eventually(s.t, func() error {
		if got := s.Admin.Kubectl(s.t, "-n", s.name, "get", "deployment/checkout", "-o", "jsonpath={"+jsonPath+"}").Stdout; got != want {
			return fmt.Errorf("%s is %q, want %q", jsonPath, got, want)
		}
		return nil
	})
}

// fixAndPush is the whole way: denial, window, fix, push, merge, and the record.
func (s *helmShop) fixAndPush(valuesAreIn string) {
	s.t.Helper()
	reason := "outage in " + s.name
	wantDenied(s.t, s.user.Kubectl(s.t, "scale", "deployment/checkout", "--replicas=10"), "Helm values: "+valuesAreIn, "kubectl gitonly propose deployment/checkout")
	s.run("kubectl gitonly break-glass deployment/checkout --reason '" + reason + "'")
	s.run("kubectl scale deployment/checkout --replicas=10")
	s.run("kubectl set env deployment/checkout BANNER=down")
	time.Sleep(comparisonLag)
	commit := cmp.Or(s.chartVersion, s.pushAndMerge("kubectl gitonly patch --push"))

	message := s.repo.Git(s.t, "log", "-1", "--format=%B")
	for _, text := range []string{"Reason: " + reason, "Fixed-by: " + s.user.Name, "Break-glass-window: " + s.name + "/" + s.window(s.t, reason).Name} {
		if !strings.Contains(message, text) {
			s.t.Errorf("%q is missing from the message:\n%s", text, message)
		}
	}
	s.waitForOutcomes(s.t, reason, map[string]v1alpha1.Outcome{
		"spec.replicas": v1alpha1.OutcomeInGit, "spec.template.spec.containers[app].env[BANNER].value": v1alpha1.OutcomeInGit,
	})
	for _, change := range s.window(s.t, reason).Status.Changes {
		if change.Commit != commit {
			s.t.Errorf("%s is in Git with the commit %q, want %s", change.Path, change.Commit, commit)
		}
	}
	s.run("kubectl gitonly close", "Closing reverts nothing")
}

const memoryLimit = ".spec.template.spec.containers[0].resources.limits.memory"

func (s *helmShop) proposeAndMerge() {
	s.t.Helper()
	const propose = "kubectl set resources deployment/checkout --limits=memory=1Gi --dry-run=server -o yaml | kubectl gitonly propose -f - "
	s.run(propose, "memory: 1Gi")
	s.checkoutHas(memoryLimit, "")
	s.pushAndMerge(propose + "--push --reason 'More room'")
	s.checkoutHas(memoryLimit, "1Gi")
}

func TestAFixOfAHelmAppReachesGitWithOneCommandUnderArgoCD(t *testing.T) {
	a := sharedArgoCD(t)
	t.Parallel()
	s := a.newHelmShop(t, map[string]string{"prod/production.yaml": "# Production\nsize: 3 # a weekday\n"})
	s.repo.Write(t, "apps/shop.yaml", argocd.Application(t, s.name, s.repo, argocd.ClientSide, "spec: {source: {helm: {valueFiles: [production.yaml]}}}").YAML(t))
	s.repo.Commit(t)
	app := a.Deploy(t, s.name, s.repo, argocd.ClientSide, "spec: {source: {helm: {valueFiles: [production.yaml]}}}")
	s.deploy = func() { app.Notice(t) }

	s.fixAndPush("production.yaml")
	s.proposeAndMerge()

	t.Log("Someone who may only read proposes in an editor. They must name the repository.")
	s.user = s.User(t, s.name+"-reader@example.com").Grant(t, s.name, "view").In(t, s.name)
	const edit = "KUBE_EDITOR='sed -i.bak s/checkout:2.8.0/checkout:2.8.1/' kubectl gitonly propose deployment/checkout --push --reason Upgrade"
	if refused := s.user.Shell(t, edit); refused.OK() || !strings.Contains(refused.Stderr, "--repo URL") {
		t.Errorf("want to be asked for the repository, got %s", refused)
	}
	s.pushAndMerge(edit + " --repo " + s.repo.URL)
	s.checkoutHas(".spec.template.spec.containers[0].image", "registry.example.com/checkout:2.8.1")
	s.fileIs("prod/production.yaml", "# Production\nsize: 10 # a weekday\nbanner: down\nresources:\n  limits:\n    memory: 1Gi\nimage:\n  tag: 2.8.1\n")
}

func TestAFixReachesTheInlineValuesOfAnApplicationThatAnotherDeploys(t *testing.T) {
	onlyInFullSuite(t)
	a := sharedArgoCD(t)
	t.Parallel()
	s := a.newHelmShop(t, nil)
	s.repo.Write(t, "apps/shop.yaml", argocd.Application(t, s.name, s.repo, argocd.ServerSide,
		`spec: {source: {helm: {valuesObject: {banner: welcome}, parameters: [{name: size, value: "3"}]}}}`).YAML(t))
	s.repo.Commit(t)
	parent := a.Deploy(t, s.name+"-apps", s.repo, argocd.ClientSide, "spec: {source: {path: apps}, destination: {namespace: argocd}}")
	app := a.App(t, s.name, s.repo)
	app.WaitUntilSynced(t)
	s.deploy = func() {
		parent.Notice(t)
		app.Notice(t)
	}
	s.fixAndPush("the Application itself (" + s.repo.URL + ", path apps")
	s.proposeAndMerge()
}

const releaseInGit = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {namespace: flux-system, name: NAME}
spec:
  interval: 1h
  chart:
    spec: {chart: ./prod, sourceRef: {kind: GitRepository, name: NAME}}
  targetNamespace: NAME
  driftDetection: {mode: enabled}
  install: {disableWait: true}
  upgrade: {disableWait: true}
`

// deployFromFolder has a Kustomization deploy the HelmRelease in apps/.
func (f *flux) deployFromFolder(s *helmShop) {
	s.t.Helper()
	apps := f.deploy(s.t, "Kustomization", s.name, s.repo, kustomization, []string{"spec: {path: ./apps, targetNamespace: null}"})
	release := f.waitUntilReady(s.t, "HelmRelease", s.name, s.repo)
	s.chartVersion = "1.0.0"
	s.deploy = func() {
		apps.Notice(s.t)
		release.Sync(s.t)
	}
}

func TestAFixOfAHelmReleaseReachesItsValuesUnderFlux(t *testing.T) {
	f := sharedFlux(t)
	t.Parallel()
	s := f.newHelmShop(t, map[string]string{"apps/release.yaml": releaseInGit + "  values:\n    size: 3 # a weekday\n"})
	f.deployFromFolder(s)
	s.fixAndPush("the HelmRelease itself")
	s.proposeAndMerge()
	s.fileIs("apps/release.yaml", "  values:\n    size: 10 # a weekday\n    banner: down\n    resources:\n      limits:\n        memory: 1Gi\n")

	t.Log("What no value gives goes into a post-renderer, if the user agrees.")
	const propose = `kubectl patch deployment/checkout -p '{"spec": {"revisionHistoryLimit": 9}}' --dry-run=server -o yaml | kubectl gitonly propose -f - --push --reason History`
	refused := s.user.Shell(t, propose)
	if t.Log(refused); refused.OK() || !strings.Contains(refused.Stderr, "shop/templates/checkout.yaml") || !strings.Contains(refused.Stderr, "postRenderers:") {
		t.Error("want the template to be named, and a patch to be offered")
	}
	s.pushAndMerge(propose + " --post-renderer")
	s.checkoutHas(".spec.revisionHistoryLimit", "9")

	t.Log("A default is taken away with null.")
	s.pushAndMerge(`kubectl patch deployment/checkout -p '{"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": null, "pool": "a"}}}}}' --dry-run=server -o yaml |
		kubectl gitonly propose -f - --push --reason Pool`)
	s.checkoutHas(".spec.template.spec.nodeSelector", `{"pool":"a"}`)
}

func TestAFixOfAHelmReleaseReachesTheConfigMapOfItsValuesFromUnderFlux(t *testing.T) {
	f := sharedFlux(t)
	t.Parallel()
	s := f.newHelmShop(t, map[string]string{
		"apps/release.yaml": releaseInGit + "  valuesFrom:\n  - {kind: ConfigMap, name: NAME}\n",
		"apps/shop.yaml":    "size: 3 # a weekday\n",
		"apps/names.yaml":   "nameReference:\n- kind: ConfigMap\n  fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]\n",
		"apps/kustomization.yaml": "resources: [release.yaml]\nconfigurations: [names.yaml]\n" +
			"configMapGenerator:\n- {name: NAME, namespace: flux-system, files: [values.yaml=shop.yaml]}\n",
	})
	f.deployFromFolder(s)
	s.fixAndPush("ConfigMap/" + s.name)
	s.proposeAndMerge()
	s.fileIs("apps/shop.yaml", "size: 10 # a weekday\nbanner: down\nresources:\n  limits:\n    memory: 1Gi\n")
}
