package fields_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

func TestChangesAreNamedAsPeopleWouldNameThem(t *testing.T) {
	const portKeys = `metadata: {managedFields: [{fieldsV1: {"f:ports": {'k:{"port":80,"protocol":"TCP"}': {}}}}]}`
	for _, test := range []struct {
		name, old, next string
		want            []string
	}{
		{"list keys come from managedFields", "{" + portKeys + ", ports: [{port: 80, protocol: TCP, to: 1}]}", "ports: [{port: 80, protocol: TCP, to: 2}]", []string{"ports[80/TCP].to"}},
		{"or else from name", "env: [{name: A}, {name: B, value: x}]", "env: [{name: C}, {name: B}]", []string{"env[A]", "env[B].value", "env[C]"}},
		{"a first label is one key", "metadata: {}", "metadata: {labels: {a.b/c: d}}", []string{`metadata.labels["a.b/c"]`}},
		{"order matters", "env: [{name: A}, {name: B}]", "env: [{name: B}, {name: A}]", []string{"env"}},
		{"repeated keys make a list one field", "env: [{name: A}]", "env: [{name: A}, {name: A}]", []string{"env"}},
		{"an empty selector is not an absent one", "spec: {}", "spec: {selector: {}}", []string{"spec.selector"}},
		{"null, empty lists and status are nothing", "{a: null, status: 1, metadata: {labels: {}}}", "{b: [], status: 2}", nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			for _, change := range fields.Diff(fieldstest.YAML(t, test.old), fieldstest.YAML(t, test.next)) {
				got = append(got, change.Path.String())
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAnObjectNeverDiffersFromItself(t *testing.T) {
	fieldstest.Check(t, func(t *rapid.T) {
		object := fieldstest.Object(t)
		indented, _ := json.MarshalIndent(object, "", "\t")
		respelled, _ := jsonview.Parse(string(indented))
		if changes := fields.Diff(fieldstest.View(t, object), fields.NewObject(respelled)); len(changes) > 0 {
			t.Fatalf("%s differs", changes[0].Path)
		}
	})
}

// leaves flattens an object with none of the code under test.
func leaves(node any, path fields.Path, into map[string]leaf) map[string]leaf {
	object, _ := node.(map[string]any)
	for name, child := range object {
		leaves(child, append(slices.Clip(path), fields.Step{Field: name}), into)
	}
	list, _ := node.([]any)
	for _, item := range list {
		if keyed, ok := item.(map[string]any); ok {
			object = keyed
			leaves(item, append(slices.Clip(path), fields.Step{Key: fmt.Sprintf(`{"name":%q}`, keyed["name"])}), into)
		}
	}
	if object == nil {
		into[path.ID()] = leaf{path, node}
	}
	return into
}

type leaf struct {
	path  fields.Path
	value any
}

func TestEveryChangedLeafIsReportedExactlyOnce(t *testing.T) {
	fieldstest.Check(t, func(t *rapid.T) {
		old, next := fieldstest.Object(t), fieldstest.Object(t)
		changes := fields.Diff(fieldstest.View(t, old), fieldstest.View(t, next))
		before, after := leaves(old, nil, map[string]leaf{}), leaves(next, nil, map[string]leaf{})
		for _, side := range []map[string]leaf{before, after} {
			for id, leaf := range side {
				reports, want := 0, 1
				for _, change := range changes {
					if change.Path.Contains(leaf.path) {
						reports++
					}
				}
				if reflect.DeepEqual(before[id].value, after[id].value) {
					want = 0
				}
				if reports != want {
					t.Fatalf("%s is reported %d times, want %d", leaf.path, reports, want)
				}
			}
		}
	})
}

func TestUndoingEachChangeGivesTheOldObjectBack(t *testing.T) {
	fieldstest.Check(t, func(t *rapid.T) {
		old, next := fieldstest.Object(t), fieldstest.Object(t)
		for _, change := range fields.Diff(fieldstest.View(t, old), fieldstest.View(t, next)) {
			path, err := fields.ParseSteps(change.Path.Steps())
			if err != nil || !path.Set(next, change.Old.Decode(), change.Position) {
				t.Fatalf("cannot set %s: %v", change.Path, err)
			}
		}
		if !reflect.DeepEqual(leaves(old, nil, map[string]leaf{}), leaves(next, nil, map[string]leaf{})) {
			t.Fatalf("got %v, want %v", next, old)
		}
	})
}

func TestAManagerOwnsPartsOfAtomicFieldsButNotOtherPeoplesKeys(t *testing.T) {
	manager := fieldstest.YAML(t, `
metadata:
  labels: {tier: gold}
  managedFields:
    - fieldsV1: {"f:metadata": {"f:labels": {}}, "f:spec": {"f:selector": {}, "f:empty": {}, "f:filled": {}, "f:a": {"f:b": {}}}}
    - fieldsV1: {"f:spec": {"f:filled": {"f:limits": {}}}}
spec: {selector: {app: a}, empty: {}, filled: {limits: 1}}`).Managers()[0]
	for want, paths := range map[bool][]fields.Path{
		true:  {fields.Of("spec", "selector", "app"), fields.Of("spec", "a"), fields.Of("spec", "a", "b")},
		false: {fields.Label("tier"), fields.Of("spec", "a", "c"), fields.Of("spec", "empty", "limits"), fields.Of("spec", "filled", "limits")},
	} {
		for _, path := range paths {
			if manager.Owns(path) != want {
				t.Errorf("Owns(%s) is not %v", path, want)
			}
		}
	}
}

func FuzzManagedFields(f *testing.F) {
	f.Add(`{"f:spec":{"f:env":{".":{},"k:{\"name\":\"A\"}":{"f:value":{}}},"f:finalizers":{"v:\"x\"":{}}}}`)
	f.Add(`{"f:spec":{"f:env":{"k:[":{},"k:":7,"k:{}":null}}}`)
	f.Add(`[[{"f:a":1}]]`)
	f.Fuzz(func(t *testing.T, tree string) {
		object := func(value string) *fields.Object {
			parsed, _ := jsonview.Parse(`{"metadata":{"managedFields":[{"fieldsV1":` + tree + `}]},"spec":{"env":[{"name":"A","value":"` + value + `"}]}}`)
			return fields.NewObject(parsed)
		}
		old := object("1")
		if !json.Valid([]byte(tree)) || old.Value == nil {
			return
		}
		if len(fields.Diff(old, object("2"))) == 0 {
			t.Fatal("managedFields hid a change")
		}
		manager := old.Managers()[0]
		for path := range manager.Without(fields.Manager{}) {
			old.At(path)
			_ = path.String()
		}
		for path := range manager.Without(manager) {
			t.Fatalf("a manager differs from itself at %s", path)
		}
	})
}
