package helm_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
)

func packaged(t *testing.T, files map[string]string) *fstest.MapFile {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipped)
	for name, content := range files {
		err := writer.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Typeflag: tar.TypeReg})
		if _, failure := writer.Write([]byte(content)); errors.Join(err, failure) != nil {
			t.Fatal(err, failure)
		}
	}
	if err := errors.Join(writer.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return &fstest.MapFile{Data: archive.Bytes()}
}

func TestAChartHasTheDefaultsOfItsSubchartsAndKnowsWhichItLacks(t *testing.T) {
	chart, err := helm.Read(fstest.MapFS{
		"shop/Chart.yaml":  {Data: []byte("{name: shop, dependencies: [{name: redis, alias: cache}, {name: queue, version: 1.x}]}")},
		"shop/Chart.lock":  {Data: []byte("dependencies: [{name: queue, version: 1.2.3}]")},
		"shop/values.yaml": {Data: []byte("cache: {size: 2}\r\n---\r\nreplicas: 3\r\n")},
		"shop/charts/redis-1.0.0.tgz": packaged(t, map[string]string{
			"redis/Chart.yaml": "name: redis", "redis/values.yaml": "{size: 1, port: 6379}", "redis/../../outside": "x",
		}),
	}, "shop")
	defaults, failure := chart.Defaults()
	if got := fmt.Sprint(defaults, chart.Missing(), len(chart), err, failure); got != "map[cache:map[port:6379 size:2] replicas:3] [{queue 1.2.3  }] 5 <nil> <nil>" {
		t.Errorf("got %s", got)
	}
}

func TestAKeyIsReadAndWrittenAsSetTakesIt(t *testing.T) {
	for name, want := range map[string]string{
		"env[1].value": "map[env:[<nil> map[value:x]]]", `labels.example\.com/team`: "map[labels:map[example.com/team:x]]",
		"": "", "[0]": "", "env[one]": "", "env[70000]": "", "env[0": "",
	} {
		at, err := helm.ParseKey(name)
		if (err != nil) != (want == "") || err == nil && (helm.Key(at) != name || fmt.Sprint(helm.With(nil, at, "x")) != want) {
			t.Errorf("%q is read as %v, %v", name, at, err)
		}
	}
}

func TestAParameterHasTheTypeThatSetGivesIt(t *testing.T) {
	for text, want := range map[string]any{
		"3": int64(3), "007": "007", "1.5": "1.5", "TRUE": true, "null": nil, `{1,a\,b}`: []any{int64(1), "a,b"}, `C:\\dir`: `C:\dir`,
	} {
		if got := helm.ParseParameter(text, false); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(helm.ParseParameter(helm.Parameter(got), false), want) {
			t.Errorf("%s is read as %#v, want %#v", text, got, want)
		}
	}
}

func TestRenderingNamesEachObjectsTemplateAndHelmsOwnError(t *testing.T) {
	renderer, err := helm.NewRenderer(helm.Chart{
		"Chart.yaml":          []byte("{apiVersion: v2, name: shop, version: 1.0.0}"),
		"templates/list.yaml": []byte("kind: List\nitems: [{kind: Service, metadata: {name: {{ .Release.Name }}-{{ required \"a port is needed\" .Values.port }} }}]"),
	}, helm.Release{Name: "eu", Namespace: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	defer renderer.Close()
	if objects, err := renderer.Render(t.Context(), map[string]any{"port": 80}); fmt.Sprint(objects) != "[{shop/templates/list.yaml map[kind:Service metadata:map[name:eu-80]]}]" {
		t.Errorf("got %v, %v", objects, err)
	}
	if _, err := renderer.Render(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "a port is needed") {
		t.Errorf("got %v", err)
	}
	t.Setenv("PATH", "")
	if _, err := renderer.Render(t.Context(), nil); !errors.Is(err, helm.ErrMissing) {
		t.Errorf("with no helm, got %v", err)
	}
}
