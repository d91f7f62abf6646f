//go:build publiccharts

package gitedit

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/plain"
)

// TestPublicCharts takes the figure in docs/dev/benchmarks.md. GITONLY_CHARTS is a folder of charts, which may bring its own fixes.yaml.
func TestPublicCharts(t *testing.T) {
	charts := os.Getenv("GITONLY_CHARTS")
	if charts == "" {
		t.Fatal("GITONLY_CHARTS names no folder of charts")
	}
	content, err := os.ReadFile(filepath.Join(charts, "fixes.yaml"))
	if err != nil {
		content, err = os.ReadFile("testdata/public-chart-fixes.yaml")
	}
	table, broken := helm.ParseValues(content)
	if err := cmp.Or(err, broken); err != nil {
		t.Fatal(err)
	}
	var tried, written int
	for _, name := range slices.Sorted(maps.Keys(table)) {
		t.Run(name, func(t *testing.T) {
			app := publicApp{t: t, charts: charts, name: name, values: asMap(valueAt(table, name, "values"))}
			app.before = app.render(tree{"values.yaml": string(yamledit.Marshal(app.values))}.onDisk(t))
			app.unstable = changesBetween(app.before, app.render(tree{"values.yaml": string(yamledit.Marshal(app.values))}.onDisk(t)))
			for _, fix := range listAt(table, name, "fixes") {
				if tried++; app.try(asMap(fix)) {
					written++
				}
			}
		})
	}
	if t.Logf("%d of %d fixes were written", written, tried); written*10 < tried*9 {
		t.Error("that is under 90%")
	}
}

type publicApp struct {
	t            *testing.T
	charts, name string
	values       map[string]any
	before       map[v1alpha1.ObjectRef]map[string]any
	unstable     map[v1alpha1.ObjectRef][]handedit.Edit
}

// render calls helm as Argo CD would, with none of the code under test.
func (a publicApp) render(dir string) map[v1alpha1.ObjectRef]map[string]any {
	output, err := exec.CommandContext(a.t.Context(), "helm", "template", "app", filepath.Join(a.charts, a.name), "--namespace=shop",
		"--kube-version=v1.34.0", "--skip-tests", "--no-hooks", "--values="+filepath.Join(dir, "values.yaml")).Output()
	file, broken := yamledit.Parse(output)
	if err := cmp.Or(err, broken); err != nil {
		a.t.Fatalf("%v with\n%s", err, readFile(a.t, dir, "values.yaml"))
	}
	objects := map[v1alpha1.ObjectRef]map[string]any{}
	for _, document := range file.Documents() {
		if id := identify(document); id.Kind != "" {
			objects[v1alpha1.ObjectRef{Group: id.Group, Version: id.Version, Kind: id.Kind, Namespace: id.namespace, Name: id.name}] = asMap(document)
		}
	}
	return objects
}

func changesBetween(before, after map[v1alpha1.ObjectRef]map[string]any) map[v1alpha1.ObjectRef][]handedit.Edit {
	edits := map[v1alpha1.ObjectRef][]handedit.Edit{}
	either := maps.Clone(before)
	maps.Copy(either, after)
	for object := range either {
		old, _ := fields.ObjectFrom(withoutEmpties(before[object]))
		next, _ := fields.ObjectFrom(withoutEmpties(after[object]))
		for _, change := range fields.Diff(old, next) {
			edits[object] = append(edits[object], handedit.Edit{Path: change.Path, Before: change.Old.Decode(), After: change.New.Decode(), Position: change.Path.Position(after[object])})
		}
	}
	return edits
}

// asStored removes what the API server would not tell apart: a default that is spelled out, and a quantity in quotes.
func asStored(objects map[v1alpha1.ObjectRef]map[string]any) map[v1alpha1.ObjectRef]map[string]any {
	quantity := regexp.MustCompile(`"cpu":"([\d.]+)"`)
	stored := map[v1alpha1.ObjectRef]map[string]any{}
	for object, document := range objects {
		stored[object] = asMap(handedit.Decode(quantity.ReplaceAllString(plain.JSON(newPlan(object, nil).withoutDefaults("", document)), `"cpu":$1`)))
	}
	return stored
}

// byHand drops the changes that nobody makes by hand: random values, checksums and the version label.
func (a publicApp) byHand(changes map[v1alpha1.ObjectRef][]handedit.Edit) map[v1alpha1.ObjectRef][]handedit.Edit {
	for object, edits := range changes {
		changes[object] = slices.DeleteFunc(edits, func(edit handedit.Edit) bool {
			return strings.Contains(nameOf(edit.Path), "checksum") || nameOf(edit.Path) == "app.kubernetes.io/version" ||
				slices.ContainsFunc(a.unstable[object], func(other handedit.Edit) bool { return other.Path.ID() == edit.Path.ID() })
		})
	}
	maps.DeleteFunc(changes, func(_ v1alpha1.ObjectRef, edits []handedit.Edit) bool { return len(edits) == 0 })
	return changes
}

func (a publicApp) try(fix map[string]any) (isWritten bool) {
	wanted := a.render(tree{"values.yaml": string(yamledit.Marshal(helm.Merge(a.values, fix)))}.onDisk(a.t))
	sources := []v1alpha1.Source{
		{URL: "https://git.example.com/charts", Path: a.name, Helm: &v1alpha1.HelmSource{ReleaseName: "app", Namespace: "shop", ValueFiles: []string{"$values/values.yaml"}}},
		{URL: repositoryURL, Ref: "values"},
	}
	var requests []Request
	for object, edits := range a.byHand(changesBetween(a.before, wanted)) {
		requests = append(requests, Request{Object: object, Owner: application, Sources: sources, Live: wanted[object], Edits: edits})
	}
	if len(requests) == 0 {
		a.t.Fatalf("%s changes nothing", plain.JSON(fix))
	}

	dir := tree{"values.yaml": string(yamledit.Marshal(a.values))}.onDisk(a.t)
	options, tries, started := optionsFor(dir), 0, time.Now()
	options.Repositories = folders{repositoryURL: dir, sources[0].URL: a.charts}
	options.Progress = func(step string) { tries += strings.Count(step, "Trying") }
	draft, _, err := writeWith(options, requests)
	took := time.Since(started).Round(100 * time.Millisecond)
	if err != nil {
		a.t.Logf("REFUSED in %s: %s: %v", took, plain.JSON(fix), err)
		return false
	}
	a.t.Logf("written in %s, %d tried: %s as %v", took, tries, plain.JSON(fix), draft.Values)
	if wrong := a.byHand(changesBetween(asStored(wanted), asStored(a.render(dir)))); len(wrong) > 0 {
		a.t.Errorf("WRONG: %s was written as\n%s\nwhich differs in %v", plain.JSON(fix), readFile(a.t, dir, "values.yaml"), wrong)
	}
	return true
}
