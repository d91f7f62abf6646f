package capture

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

func TestWhatAPathNames(t *testing.T) {
	for path, want := range map[string]target{
		"/apis/apps/v1/namespaces/shop/deployments/web/scale": {"apps", "v1", "deployments", "shop", "web", "scale"},
		"/api/v1/namespaces/shop/configmaps":                  {"", "v1", "configmaps", "shop", "", ""},
		"/api/v1/namespaces/shop":                             {"", "v1", "namespaces", "", "shop", ""},
		"/api/v1/namespaces/shop/finalize":                    {"", "v1", "namespaces", "", "shop", "finalize"},
		"/api/v1/nodes/a/proxy/logs":                          {"", "v1", "nodes", "", "a", "proxy"},
		"/version":                                            {},
	} {
		if got := parseTarget(path); got != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}

func TestConcealingKeepsWhatChangedAndShowsNoSecret(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	secret := func(key string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {mark: kept, copy: sesame-1,
  kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"key":"sesame-1"}}'}}, data: {key: ` + encode(key) + ", other: " + encode("sesame-3") + "}}"
	}
	configMap := func(password string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {mark: kept}}, data: {key: "postgres://app:` + password + `@db"}}`
	}
	for _, object := range []func(string) string{secret, configMap} {
		write := Write{Operation: "UPDATE", Old: fieldstest.YAML(t, object("sesame-1")).Unstructured(), New: fieldstest.YAML(t, object("sesame-2")).Unstructured()}
		body, err := write.Review(authenticationv1.UserInfo{Username: "dev"}, nil, func(key string) bool { return key == "mark" }, time.Now())
		if err != nil || strings.Contains(string(body), "sesame") || strings.Contains(string(body), encode("sesame")) {
			t.Fatalf("got %v and %s", err, body)
		}
		request, err := wire.Parse(string(body))
		if err != nil {
			t.Fatal(err)
		}
		if changes := fields.Diff(request.Old, request.New); len(changes) != 1 || changes[0].Path.String() != "data.key" || request.Old.Annotation("mark") != "kept" {
			t.Errorf("the changes are %v in %s", changes, body)
		}
		if inGit := request.Old.LastApplied().Get("stringData", "key"); inGit != nil && encode(inGit.Text()) != request.Old.Get("data", "key").Text() {
			t.Errorf("last-applied no longer has the live value: %s", body)
		}
	}
}
