package helmvalues_test

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/helmvalues"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

var chart = helm.Chart{
	"Chart.yaml":  []byte("{apiVersion: v2, name: shop, version: 1.0.0}"),
	"values.yaml": []byte("image: {repository: checkout, tag: '2.8'}\nregion: eu\nextra: {}\n"),
	"templates/settings.yaml": []byte(`apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
  region: {{ .Values.region }}
  zone: {{ .Values.region }}-1
  fixed: always
  nonce: x{{ randAlphaNum 16 }}
`),
}

func TestAValueIsFoundOnlyIfItGivesTheChangeAndNothingElse(t *testing.T) {
	renderer, err := helm.NewRenderer(chart, helm.Release{Name: "shop", Namespace: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	defer renderer.Close()
	for _, test := range []struct {
		key, value  string
		sideEffects bool
		want        string
	}{
		{"image", "checkout:2.9", false, "map[image:map[tag:2.9]]"},
		{"region", "us", false, "the value region gives this, but also changes"},
		{"region", "us", true, "map[region:us]"},
		{"fixed", "never", false, "it comes from the template shop/templates/settings.yaml"},
		{"nonce", "one", false, "another value in each render"},
	} {
		search, err := helmvalues.Start(t.Context(), helmvalues.App{
			Chart: chart, Namespace: "shop", Render: renderer.Render, Progress: func(string) {}, AllowSideEffects: test.sideEffects,
		})
		if err != nil {
			t.Fatal(err)
		}
		id := helmvalues.ID{Kind: "ConfigMap", Name: "settings"}
		rendered, _ := search.Object(id)
		search.Want(id, helm.With(rendered.Document, yamledit.Location{"data", test.key}, test.value), nil)
		if got := fmt.Sprint(search.Find(t.Context())); !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
