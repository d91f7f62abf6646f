//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/reviews"
	"gitonly.dev/gitonly/test/standin"
)

// review is a person's edit that must be denied.
type review struct {
	name string
	body []byte
}

func newReview(name string, body []byte) *review {
	return &review{name: fmt.Sprintf("%s (%d KB)", name, len(body)/1000), body: body}
}

func testdata(t cluster.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	cluster.Must(t, err)
	return bytes.TrimSpace(content)
}

// setEnvUnderFlux deploys the owner of a recorded kubectl set env, and returns the recording.
func (w *world) setEnvUnderFlux(t cluster.T) *review {
	t.Helper()
	w.deployCheckout(t, standin.Flux, "shop")
	return newReview("set env, Flux", testdata(t, "set-env-flux.json"))
}

// setEnvUnderArgoCD is larger, since a client-side apply leaves last-applied in both objects.
func (w *world) setEnvUnderArgoCD(t cluster.T) *review {
	t.Helper()
	w.deployCheckout(t, standin.ArgoCDClientSide, "shop-csa")
	return newReview("set env, Argo CD", testdata(t, "set-env-argocd.json"))
}

// oneValue changes the end of a long text. A review holds the object twice, so it is twice that size.
func (w *world) oneValue(t cluster.T, size int) *review {
	t.Helper()
	const line = `key = \"a line of a configuration file\"\n`
	text := strings.Repeat(line, size/len(line))
	return w.edit(t, "one value", configMap(`"file": "`+text+`"`), `{"data": {"file": "`+text+`hotfix"}}`)
}

// manyKeys changes some of a ConfigMap's keys.
func (w *world) manyKeys(t cluster.T, keys, changed int) *review {
	t.Helper()
	key := func(value string) string { return `"key-%05d": "` + strings.Repeat(value, 70) + `"` }
	return w.edit(t, fmt.Sprintf("%d of %d keys", changed, keys), configMap(numbered(key("a"), keys)), `{"data": {`+numbered(key("b"), changed)+`}}`)
}

// manyListItems changes every item of a keyed list.
func (w *world) manyListItems(t cluster.T, items int) *review {
	t.Helper()
	container := func(value string) string {
		return `"spec": {"containers": [{"name": "app", "image": "app", "env": [` + numbered(`{"name": "V%05d", "value": "`+value+`"}`, items) + `]}]}`
	}
	return w.edit(t, fmt.Sprintf("%[1]d of %[1]d env vars", items),
		`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "large"}, "spec": {"selector": {"matchLabels": {"app": "large"}},
			"template": {"metadata": {"labels": {"app": "large"}}, `+container("a")+`}}}`,
		`{"spec": {"template": {`+container("b")+`}}}`)
}

func configMap(data string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "large"}, "data": {` + data + `}}`
}

func numbered(format string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

// edit has Flux deploy an object, and returns the review of a patch to it.
func (w *world) edit(t cluster.T, name, manifest, patch string) *review {
	t.Helper()
	object := &standin.Object{}
	cluster.Must(t, object.UnmarshalJSON([]byte(manifest)))
	app := w.gitops.Deploy(t, standin.Flux, fmt.Sprintf("large-%d-%d", len(manifest), len(patch)), standin.Manifests{object})
	return newReview(name, reviews.OfPatch(t, w.Cluster, app.Live(t, standin.Ref(object)), patch))
}
