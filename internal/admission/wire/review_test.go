package wire_test

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

const update = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"UPDATE",
"kind":{"kind":"Secret"},"userInfo":{"username":"dev"},"object":{"data":{"key":"sesame"}},"oldObject":{"metadata":{"name":"web"}}}}`

func TestAnIncompleteReviewIsRefusedByName(t *testing.T) {
	for _, test := range []struct{ from, to, fault string }{
		{"", "", ""},
		{`"UPDATE"`, `"CREATE"`, ""},
		{"k8s.io/v1", "k8s.io/v1beta1", "not an admission.k8s.io/v1 AdmissionReview"},
		{`"uid"`, `"x"`, "request.uid"},
		{`"username"`, `"x"`, "request.userInfo.username"},
		{`"object"`, `"x"`, "request.object"},
		{`"name"`, `"x"`, "request.oldObject.metadata.name"},
		{`sesame"`, `sesame`, "reading the review"},
	} {
		_, err := wire.Parse(strings.Replace(update, test.from, test.to, 1))
		if said := fmt.Sprint(err); (err == nil) != (test.fault == "") || !strings.Contains(said, test.fault) || strings.Contains(said, "sesame") {
			t.Errorf("with %s for %s: got %v, want %q", test.to, test.from, err, test.fault)
		}
	}
}

func TestAResponseHasAPatchOnlyIfItAllowsAChangedObject(t *testing.T) {
	request, err := wire.Parse(update)
	if err != nil {
		t.Fatal(err)
	}
	changed := fieldstest.YAML(t, "data: {key: other}")
	for name, test := range map[string]struct {
		response wire.Response
		want     string
	}{
		"allowed":   {wire.Response{}, `"allowed":true}`},
		"unchanged": {wire.Response{Amended: request.New}, `"allowed":true}`},
		"patched":   {wire.Response{Amended: changed}, `"patchType":"JSONPatch"}`},
		"denied":    {wire.Response{Denial: "no", Amended: changed}, `"message":"no","reason":"Forbidden","details":{"causes":[{"reason":"gitonly.dev/Denied","message":"no"}]},"code":403}}`},
	} {
		if body, err := test.response.Encode(request); err != nil || !strings.HasSuffix(string(body), test.want+"}") {
			t.Errorf("%s: got %s, %v", name, body, err)
		}
	}
}
