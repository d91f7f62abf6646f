package explain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

func parse(t *testing.T, text string) *fields.Object {
	t.Helper()
	value, err := jsonview.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return fields.NewObject(value)
}

func TestAReaderSeesFieldsNamedAsADenialNamesThem(t *testing.T) {
	object := parse(t, `{"kind": "Thing", "status": {"ready": true},
		"metadata": {"name": "a", "managedFields": [{"fieldsV1": {"f:spec": {"f:ports": {"k:{\"port\":80}": {}}}}}]},
		"spec": {"args": ["x"], "empty": {}, "none": null, "ports": [{"port": 80, "open": true}], "rules": [{"verb": "get"}],
			"parts": [{"name": "bare"}, {"name": "app", "env": [{"name": "A", "value": "1"}]}]}}`)
	leaves, cut := leavesOf(object)
	var got []string
	for _, path := range leaves {
		got = append(got, path.String())
		next, _ := Edit(object, path)
		if diff := fields.Diff(object, next); len(diff) != 1 || !path.Contains(diff[0].Path) {
			t.Errorf("editing %s changes %v", path, diff)
		}
	}
	want := []string{"spec.args", "spec.empty", "spec.ports[80].open", "spec.rules", "spec.parts[bare]", "spec.parts[app].env[A].value"}
	if !slices.Equal(got, want) || cut {
		t.Errorf("got %q, cut: %v; want %q", got, cut, want)
	}
}

func TestAReaderOfAHugeSchemaGetsItSummedUp(t *testing.T) {
	properties := make([]string, 2*mostLeaves)
	for i := range properties {
		properties[i] = fmt.Sprintf(`"p%d": {"type": "string"}`, i)
	}
	leaves, cut := leavesOf(parse(t, `{"spec": {"scope": "Cluster", "schema": {"properties": {`+strings.Join(properties, ",")+`}}}}`))
	if got := fmt.Sprint(leaves); got != "[spec.scope spec.schema.properties]" || !cut {
		t.Errorf("got %.200s, cut: %v", got, cut)
	}
}
