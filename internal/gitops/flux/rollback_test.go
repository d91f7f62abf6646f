package flux

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/gitopstest"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

var withCommits = strings.NewReplacer("<a>", strings.Repeat("a", 40), "<b>", strings.Repeat("b", 40), "<c>", strings.Repeat("c", 40)).Replace

func ownerWith(t *testing.T, kind, name, spec, status string) *fields.Object {
	t.Helper()
	version := map[string]string{kindKustomization: kustomizeGroup + "/v1", kindHelmRelease: helmGroup + "/v2"}[kind]
	return fieldstest.YAML(t, withCommits(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: flux, name: %s}, spec: {%s}, status: {%s}}", version, kind, name, spec, status)))
}

const (
	fromGit      = "sourceRef: {kind: GitRepository, name: config}"
	chartFromGit = "chart: {spec: {reconcileStrategy: Revision, " + fromGit + "}}"
)

func TestWhatIsPinnedForARollback(t *testing.T) {
	runs := func(revisions ...string) string {
		var entries []string
		for _, revision := range revisions {
			revision, failed := strings.CutSuffix(revision, "!")
			entries = append(entries, fmt.Sprintf("{metadata: {revision: '%s'}, lastReconciledStatus: %s}", revision, map[bool]string{true: "HealthCheckFailed", false: "ReconciliationSucceeded"}[failed]))
		}
		return "history: [" + strings.Join(entries, ", ") + "]"
	}
	const charts = "history: [{chartVersion: 2.0.0+bbbbbbbbbbbb, ociDigest: 'sha256:2', status: failed}, {chartVersion: 1.0.0+aaaaaaaaaaaa, ociDigest: 'sha256:1', status: superseded}]"
	for name, test := range map[string]struct{ kind, spec, status, to, want string }{
		"the commit before":     {kindKustomization, fromGit, runs("main@sha1:<b>", "main@sha1:<a>"), "", "GitRepository spec.ref.commit=aaaaaaa"},
		"past one that failed":  {kindKustomization, fromGit, runs("main@sha1:<c>!", "main@sha1:<b>!", "sha1:<a>"), "", "GitRepository spec.ref.commit=aaaaaaa"},
		"a short commit":        {kindKustomization, fromGit, runs("main@sha1:<c>", "main@sha1:<b>", "main@sha1:<a>"), "aaaaa", "GitRepository spec.ref.commit=aaaaaaa"},
		"any whole commit":      {kindKustomization, fromGit, runs("main@sha1:<c>"), "<a>", "GitRepository spec.ref.commit=aaaaaaa"},
		"a tag":                 {kindKustomization, fromGit, runs("main@sha1:<c>"), "v1", "git rev-parse v1"},
		"one release":           {kindKustomization, fromGit, runs("main@sha1:<c>"), "", "no earlier revision"},
		"nothing deployed":      {kindKustomization, fromGit, "", "", "no earlier revision"},
		"no history, a failure": {kindKustomization, fromGit, "lastAttemptedRevision: 'main@sha1:<b>', lastAppliedRevision: 'main@sha1:<a>'", "", "GitRepository spec.ref.commit=aaaaaaa"},
		"an artifact":           {kindKustomization, "sourceRef: {kind: OCIRepository, name: x}", runs("latest@sha256:2", "latest@sha256:1"), "", "OCIRepository spec.ref.digest=sha256:1"},
		"an artifact by tag":    {kindKustomization, "sourceRef: {kind: OCIRepository, name: x}", runs("latest@sha256:2"), "v1", "pinned to a digest"},
		"a bucket":              {kindKustomization, "sourceRef: {kind: Bucket, name: x}", runs("sha256:2", "sha256:1"), "", "cannot be pinned"},
		"a chart":               {kindHelmRelease, "chart: {spec: {sourceRef: {kind: HelmRepository, name: x}}}", charts, "", "HelmRelease spec.chart.spec.version=1.0.0+aaaaaaaaaaaa"},
		"one with valuesFiles": {
			kindHelmRelease, "chart: {spec: {valuesFiles: [prod.yaml], sourceRef: {kind: HelmRepository, name: x}}}",
			"history: [{chartVersion: 6.7.1+3, status: deployed}, {chartVersion: 6.7.1+2, status: superseded}, {chartVersion: 6.7.0+1, status: superseded}]",
			"", "HelmRelease spec.chart.spec.version=6.7.0",
		},
		"during health checks": {
			kindKustomization, fromGit, runs("main@sha1:<b>", "main@sha1:<a>") + ", lastAttemptedRevision: 'main@sha1:<c>', conditions: [{type: Ready, status: Unknown}]",
			"", "GitRepository spec.ref.commit=bbbbbbb",
		},
		"a chart by digest":      {kindHelmRelease, "chartRef: {kind: OCIRepository, name: x}", charts, "", "OCIRepository spec.ref.digest=sha256:1"},
		"a chart in Git":         {kindHelmRelease, chartFromGit, charts, "", "git rev-parse aaaaaaaaaaaa"},
		"one with a fixed build": {kindHelmRelease, "chart: {spec: {" + fromGit + "}}", charts, "<a>", "only when its version changes"},
	} {
		plan, err := pauser{}.PlanRollback(gitopstest.View(Engine{}), ownerWith(t, test.kind, "shop", test.spec, test.status), withCommits(test.to), gitops.Past{})
		got := fmt.Sprintf("%s %s=%s", plan.Pinned.Kind, plan.Pin, gitops.ShortRevision(plan.ID))
		if err == nil && got != test.want || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestARollbackNamesTheOtherOwnersOfItsSource(t *testing.T) {
	shop := ownerWith(t, kindKustomization, "shop", fromGit, "lastAppliedRevision: 'sha1:<b>'")
	known := gitopstest.View(Engine{},
		shop, ownerWith(t, kindHelmRelease, "cache", chartFromGit, ""), ownerWith(t, kindKustomization, "apart", "sourceRef: {kind: GitRepository, name: config, namespace: other}", ""),
	)
	plan, err := pauser{}.PlanRollback(known, shop, withCommits("<a>"), gitops.Past{})
	if got := fmt.Sprint(plan.SharedWith); err != nil || got != "[Flux HelmRelease flux/cache]" || !strings.Contains(plan.Caveat, "prune: false") {
		t.Errorf("got %s, %q, %v", got, plan.Caveat, err)
	}
}

func TestHowARollbackStands(t *testing.T) {
	const pending, succeeded = v1alpha1.RollbackPending, v1alpha1.RollbackSucceeded
	at := func(commit, ready string) string {
		return fmt.Sprintf("lastAttemptedRevision: 'main@sha1:%s', conditions: [{type: Ready, status: '%s', reason: Why, message: secret}]", commit, ready)
	}
	source := func(commit string, observed int) string {
		return fmt.Sprintf("{kind: GitRepository, metadata: {name: config, generation: 2}, spec: {ref: {commit: '%s'}}, status: {conditions: [{type: Ready, status: 'False', reason: Gone, observedGeneration: %d}]}}", commit, observed)
	}
	for _, test := range []struct {
		status, source string
		before         v1alpha1.RollbackPhase
		want           string
	}{
		{at("<b>", "True"), source("", 2), pending, "Pending "},
		{at("<b>", "False"), source("<a>", 1), pending, "Running Flux is fetching the revision"},
		{at("<b>", "True"), source("<a>", 2), pending, "Failed GitRepository config is not Ready (Gone)"},
		{at("<a>", "Unknown"), "{}", pending, "Running Flux is applying"},
		{at("<a>", "False"), "{}", pending, "Failed Kustomization shop is not Ready (Why)"},
		{at("<a>", "True"), "{}", pending, "Succeeded "},
		{at("<b>", "True"), "{}", succeeded, "Undone"},
		{at("<a>", "True"), source("<b>", 2), v1alpha1.RollbackRunning, "Running"},
		{at("<a>", "True"), source("<a>", 1), v1alpha1.RollbackRunning, "Succeeded"},
		{at("<a>", "Unknown"), "{}", succeeded, "Succeeded"},
		{at("<a>", "Unknown"), "{}", v1alpha1.RollbackFailed, "Failed"},
		{at("<b>", "True"), source("<a>", 1), v1alpha1.RollbackFailed, "Failed"},
		{at("<a>", "True"), "{}", v1alpha1.RollbackFailed, "Succeeded"},
	} {
		owner, pinned := ownerWith(t, kindKustomization, "shop", fromGit, test.status), fieldstest.YAML(t, withCommits(test.source))
		status := pauser{}.RollbackProgress(owner, pinned, &v1alpha1.Rollback{ID: withCommits("<a>")}, test.before)
		if got := string(status.Phase) + " " + status.Message; !strings.HasPrefix(got, test.want) {
			t.Errorf("%s with %s gives %q, want %q", test.status, test.source, got, test.want)
		}
	}
}

func TestARollbackFailsIfTheEarlierChartCannotBeRendered(t *testing.T) {
	release := ownerWith(t, kindHelmRelease, "shop", "chartRef: {kind: OCIRepository, name: chart}", `history: [{ociDigest: 'sha256:2', status: deployed}],
  lastAttemptedRevisionDigest: 'sha256:1', conditions: [{type: Ready, status: 'False', reason: UpgradeFailed}]`)
	source := fieldstest.YAML(t, "{kind: OCIRepository, spec: {ref: {digest: 'sha256:1'}}}")
	if status := (pauser{}).RollbackProgress(release, source, &v1alpha1.Rollback{ID: "sha256:1"}, v1alpha1.RollbackRunning); status.Phase != v1alpha1.RollbackFailed {
		t.Errorf("got %v", status)
	}
}

func TestARollbackThatIsAskedForAgainDoesNotInheritTheLastOnesFailure(t *testing.T) {
	const running, failed = v1alpha1.RollbackRunning, v1alpha1.RollbackFailed
	for name, test := range map[string]struct {
		generation   int
		before, want v1alpha1.RollbackPhase
	}{
		"Flux has just failed":                  {1, running, failed},
		"the failed owner was then suspended":   {2, failed, failed},
		"the rollback was then asked for again": {2, running, running},
	} {
		owner := fieldstest.YAML(t, fmt.Sprintf(`{kind: Kustomization, metadata: {generation: %d},
  status: {lastAttemptedRevision: 'main@sha1:%s', conditions: [{type: Ready, status: 'False', observedGeneration: 1}]}}`, test.generation, withCommits("<a>")))
		if got := (pauser{}).RollbackProgress(owner, nil, &v1alpha1.Rollback{ID: withCommits("<a>")}, test.before).Phase; got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestASourceThatFeedsAnotherIsNotPinned(t *testing.T) {
	source := func(group, kind, spec string) *fields.Object {
		return fieldstest.YAML(t, "{apiVersion: "+group+"/v1, kind: "+kind+", metadata: {namespace: flux, name: fed}, spec: {"+spec+"}}")
	}
	shop, chart := ownerWith(t, kindKustomization, "shop", fromGit, "lastAppliedRevision: 'sha1:<b>'"), source(sourceGroup, kindHelmChart, fromGit)
	for want, others := range map[string][]*fields.Object{
		"GitRepository":     {source(sourceGroup, kindGitRepository, "include: [{repository: {name: config}}]")},
		"ArtifactGenerator": {source("source.extensions.fluxcd.io", "ArtifactGenerator", "sources: [{alias: a, kind: GitRepository, name: config}]")},
		"HelmChart":         {chart, ownerWith(t, kindHelmRelease, "cache", "chartRef: {kind: HelmChart, name: fed}", "")},
		"":                  {chart, ownerWith(t, kindHelmRelease, "cache", chartFromGit, ""), source(sourceGroup, kindGitRepository, "include: [{repository: {name: other}}]")},
	} {
		_, err := pauser{}.PlanRollback(gitopstest.View(Engine{}, append(others, shop)...), shop, withCommits("<a>"), gitops.Past{})
		if (err != nil) != (want != "") || err != nil && !strings.Contains(err.Error(), "the kind "+want) {
			t.Errorf("beside a %q: %v", want, err)
		}
	}
}
