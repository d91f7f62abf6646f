package gitedit

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/text/plain"
)

var randomLayouts = flag.Int("layouts", 16, "how many random layouts to try")

// randomRepository has Applications in apps/, which share folders, overlays and values files by chance.
type randomRepository struct {
	*rand.Rand
	files tree
	// overlays are the folders that a further app may use or build on.
	overlays []string
}

func oneOf[T any](r *randomRepository, all ...T) T { return all[r.IntN(len(all))] }

// maybe gives a text or, as often, nothing.
func (r *randomRepository) maybe(format string, args ...any) string {
	return oneOf(r, "", fmt.Sprintf(format, args...))
}

func (r *randomRepository) addApp(name string, isChart bool) {
	var source string
	switch kind := r.IntN(6); {
	case isChart:
		r.files["values/"+name+".yaml"] = r.values()
		files := slices.DeleteFunc([]string{"/values/all.yaml", "/values/a.yaml", "/values/" + name + ".yaml"}, func(string) bool { return r.IntN(3) == 0 })
		source = "path: chart\nhelm:\n  releaseName: shop\n  namespace: shop\n  valueFiles: " + plain.JSON(slices.Compact(files)) + r.maybe("\n  valuesObject: {size: %d}", 2+r.IntN(5))
	case kind == 0:
		source = "path: plain"
	case kind == 1:
		source = "path: " + oneOf(r, r.overlays...)
	default:
		source = "path: " + r.addOverlay(name) + r.maybe("\nkustomize:\n  images: ['registry.example.com/checkout:3.%d']", r.IntN(9))
	}
	r.files["apps/"+name+".yaml"] = applicationOf(name, source)
}

func (r *randomRepository) values() string {
	return "# Values\n" + r.maybe("size: %d\n", 2+r.IntN(5)) + r.maybe("banner: b%d\n", r.IntN(9)) + r.maybe("image:\n  tag: 3.0.%d\n", r.IntN(9))
}

func (r *randomRepository) addOverlay(dir string) string {
	r.files[dir+"/env.yaml"] = patchHead + "  template:\n    spec:\n      containers:\n      - name: app\n        env:\n        - {name: " + oneOf(r, "BANNER", "THEME") + ", value: " + dir + "}\n"
	r.files[dir+"/kustomization.yaml"] = "resources: [../" + oneOf(r, r.overlays...) + "]\n" + r.maybe("components: [../part]\n") + r.maybe("patches:\n- path: env.yaml\n") +
		r.maybe("replicas:\n- {name: checkout, count: %d}\n", 2+r.IntN(5)) + r.maybe("images:\n- {name: registry.example.com/checkout, newTag: 3.1.%d}\n", r.IntN(9))
	r.overlays = append(r.overlays, dir)
	return dir
}

func runIn(t *testing.T, dir, program string, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = dir
	output, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s %q: %s", program, args, failed.Stderr)
	} else if err != nil {
		t.Fatalf("%v: make test-unit installs it", err)
	}
	return output
}

// deployedByPrograms is an app's Deployment and its source, by the steps that Argo CD takes with the real programs.
func deployedByPrograms(t *testing.T, checkout, name string) (deployed, source map[string]any) {
	t.Helper()
	dir := t.TempDir()
	read := func(file string) map[string]any {
		content, _ := os.ReadFile(filepath.Join(dir, file))
		values, _ := helm.ParseValues(content)
		return values
	}
	if err := os.CopyFS(dir, os.DirFS(checkout)); err != nil {
		t.Fatal(err)
	}
	source = asMap(valueAt(read("apps/"+name+".yaml"), "spec", "source"))
	folder := textAt(source, "path")
	source = helm.Merge(source, read(folder+"/.argocd-source-"+name+".yaml"))

	var output []byte
	switch in := filepath.Join(dir, folder); folder {
	case "plain":
		return read("plain/app.yaml"), source
	case "chart":
		args := []string{"template", "shop", ".", "--namespace=shop"}
		for _, file := range listAt(source, "helm", "valueFiles") {
			args = append(args, "--values="+dir+textAt(file))
		}
		for key, value := range asMap(valueAt(source, "helm", "valuesObject")) {
			args = append(args, "--set-json="+plain.JSON(map[string]any{key: value}))
		}
		output = runIn(t, in, "helm", args...)
	default:
		for _, image := range listAt(source, "kustomize", "images") {
			runIn(t, in, "kustomize", "edit", "set", "image", textAt(image))
		}
		for _, entry := range listAt(source, "kustomize", "replicas") {
			runIn(t, in, "kustomize", "edit", "set", "replicas", fmt.Sprint(textAt(entry, "name"), "=", valueAt(entry, "count")))
		}
		for _, entry := range listAt(source, "kustomize", "patches") {
			runIn(t, in, "kustomize", "edit", "add", "patch", "--patch", textAt(entry, "patch"), "--kind", textAt(entry, "target", "kind"), "--name", textAt(entry, "target", "name"))
		}
		output = runIn(t, in, "kustomize", "build")
	}
	file, err := yamledit.Parse(output)
	if err != nil {
		t.Fatal(err)
	}
	return asMap(file.Documents()[slices.IndexFunc(file.Documents(), func(document any) bool {
		return identify(document).Kind == "Deployment" && identify(document).name == "checkout"
	})]), source
}

func TestARandomFixReachesItsAppAndNoOtherByTheRealPrograms(t *testing.T) {
	for seed := range uint64(*randomLayouts) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := &randomRepository{Rand: rand.New(rand.NewPCG(seed, 1)), overlays: []string{"base"}, files: chartIn(t, "chart")}
			r.files = r.files.with(tree{
				"plain/app.yaml": deployment, "base/app.yaml": deployment, "base/kustomization.yaml": "resources: [app.yaml]\n", "values/all.yaml": r.values(),
				"part/kustomization.yaml": "kind: Component\npatches: [{path: size.yaml}]\n", "part/size.yaml": patchHead + "  replicas: 7\n",
			})
			names := []string{"a", "b", "c"}
			for _, name := range names {
				r.addApp(name, seed%3 == 0)
			}
			r.tryFix(t, names, oneOf(r, names...))
		})
	}
}

func (r *randomRepository) tryFix(t *testing.T, names []string, fixed string) {
	t.Helper()
	dir, want, sources := r.files.onDisk(t), map[string]map[string]any{}, map[string]map[string]any{}
	for _, name := range names {
		want[name], sources[name] = deployedByPrograms(t, dir, name)
	}
	var edits []handedit.Edit
	possible := []handedit.Edit{scale, rollBack, edit(banner+" value", "", `"$down: {{ now }}"`), at(9, addDebug)}
	for _, i := range r.Perm(len(possible))[:1+r.IntN(2)] {
		edits = append(edits, possible[i])
		edits[len(edits)-1].Before = valueOn(want[fixed], possible[i])
		possible[i].Path.Set(want[fixed], yamledit.Normalize(possible[i].After), possible[i].Position)
	}

	request := checkoutWith(edits...)[0]
	origin := owner("Argo CD", "Application", "argocd", fixed, applicationSources(t.Context(), nil, map[string]any{"spec": map[string]any{"source": sources[fixed]}})...)
	request.Owner, request.Sources, request.Ancestors = origin.Owner, origin.Sources, []protocol.Origin{shopFrom(v1alpha1.Source{})[1]}
	if _, err := write(dir, []Request{request}); err != nil {
		// Only an app whose plain folder another reads can lack a place of its own.
		isTwin := func(name string) bool { return name != fixed && sources[name]["path"] == "plain" }
		if !errors.As(err, new(*SharedError)) || sources[fixed]["path"] != "plain" || !slices.ContainsFunc(names, isTwin) {
			t.Errorf("%v, in %s", err, plain.JSON(sources))
		}
		r.files.mustBeIn(t, dir)
		return
	}
	for _, name := range names {
		// The chart's label of the version follows the image.
		if got, _ := deployedByPrograms(t, dir, name); !sameDocument(got["spec"], want[name]["spec"]) {
			t.Errorf("after a fix to %s, %s deploys\n%s\nwant\n%s\nin %s", fixed, name, plain.JSON(got), plain.JSON(want[name]), plain.JSON(sources))
		}
	}
}

// BenchmarkAFixAmongManyApps has overlays on one base and values files for one chart, half and half.
func BenchmarkAFixAmongManyApps(b *testing.B) {
	for _, count := range []int{50, 500} {
		files := chartIn(b, "chart").with(tree{"base/app.yaml": deployment, "base/kustomization.yaml": "resources: [app.yaml]\n", "values/all.yaml": "size: 3\n"})
		for i := range count / 2 {
			overlay, release := fmt.Sprint("overlay-", i), fmt.Sprint("release-", i)
			files["apps/"+overlay+".yaml"], files[overlay+"/kustomization.yaml"] = applicationOf(overlay, "path: "+overlay), "resources: [../base]\n"
			files["apps/"+release+".yaml"] = applicationOf(release, "path: chart\nhelm: {valueFiles: [/values/all.yaml, /values/"+release+".yaml]}")
			files["values/"+release+".yaml"] = "banner: hello\n"
		}
		dir := files.onDisk(b)
		for name, source := range map[string]v1alpha1.Source{"overlay-1": inRepository("overlay-1"), "release-1": chartWith("/values/all.yaml", "/values/release-1.yaml")} {
			b.Run(fmt.Sprint(count, " apps/", name), func(b *testing.B) {
				request := checkoutWith(scale)[0]
				request.Owner.Name, request.Sources = name, []v1alpha1.Source{source}
				for b.Loop() {
					draft, err := Prepare(b.Context(), optionsFor(dir), []Request{request})
					if err != nil {
						b.Fatal(err)
					}
					draft.Close()
				}
			})
		}
	}
}
