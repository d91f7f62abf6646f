package gitedit

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// objectsIn locates a file's documents, and the items of any List among them.
func objectsIn(file *yamledit.File) []yamledit.Location {
	var locations []yamledit.Location
	for i, document := range file.Documents() {
		if !strings.HasSuffix(textAt(document, "kind"), "List") || listAt(document, "items") == nil {
			locations = append(locations, yamledit.Location{i})
			continue
		}
		for j := range listAt(document, "items") {
			locations = append(locations, yamledit.Location{i, "items", j})
		}
	}
	return locations
}

// identity is what a manifest calls itself.
type identity struct {
	schema.GroupVersionKind
	namespace, name string
	// nth tells apart the apps of one name that a set may generate for a cluster whose labels are unknown.
	nth int
}

func identify(document any) identity {
	return identity{
		GroupVersionKind: schema.FromAPIVersionAndKind(textAt(document, "apiVersion"), textAt(document, "kind")),
		namespace:        textAt(document, "metadata", "namespace"),
		name:             textAt(document, "metadata", "name"),
	}
}

func (id identity) hasNameOf(object v1alpha1.ObjectRef) bool {
	return id.Group == object.Group && id.Kind == object.Kind && id.name == object.Name
}

func valueAt(value any, steps ...any) any {
	found, _ := yamledit.Location(steps).In(value)
	return found
}

func textAt(value any, steps ...any) string {
	text, _ := valueAt(value, steps...).(string)
	return text
}

func listAt(value any, steps ...any) []any {
	items, _ := valueAt(value, steps...).([]any)
	return items
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func asMap(value any) map[string]any {
	members, _ := value.(map[string]any)
	return members
}

// changedKeys leads through maps to each value that differs. A list is one value.
func changedKeys(at yamledit.Location, before, after any) []yamledit.Location {
	was, now := asMap(before), asMap(after)
	if now == nil || was == nil && (before != nil || len(now) == 0) {
		return []yamledit.Location{at}
	}
	var changed []yamledit.Location
	for _, key := range slices.Sorted(maps.Keys(helm.Merge(was, now))) {
		old, existed := was[key]
		if value, exists := now[key]; exists != existed || !reflect.DeepEqual(old, value) {
			changed = append(changed, changedKeys(at.Then(key), old, value)...)
		}
	}
	return changed
}

// within moves ops that were planned for a value to where that value is.
func within(at yamledit.Location, ops []yamledit.Op) []yamledit.Op {
	moved := make([]yamledit.Op, len(ops))
	for i, op := range ops {
		moved[i] = yamledit.Op{Action: op.Action, At: at.Then(op.At...), Value: op.Value}
	}
	return moved
}

// withoutEmpties drops what means nothing, which Kustomize sometimes keeps and sometimes does not.
func withoutEmpties(value any) any {
	switch value := value.(type) {
	case map[string]any:
		members := map[string]any{}
		for key, member := range value {
			member = withoutEmpties(member)
			nested, isMap := member.(map[string]any)
			items, isList := member.([]any)
			if isEmpty := member == nil || isList && len(items) == 0 || isMap && len(nested) == 0 && onlyHoldsKeys(key); !isEmpty {
				members[key] = member
			}
		}
		return members
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutEmpties(item)
		}
		return items
	default:
		return value
	}
}

// valueOn is what a document has at an edit's path.
func valueOn(document any, edit handedit.Edit) any {
	if at, err := locate(document, edit.Path); err == nil && len(at) == len(edit.Path) {
		return valueAt(document, at...)
	}
	return nil
}

// ref is the object that a manifest becomes.
func (id identity) ref() v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{Group: id.Group, Version: id.Version, Kind: id.Kind, Namespace: id.namespace, Name: id.name}
}

// mayBe is also true of a manifest that leaves its namespace to the engine.
func (id identity) mayBe(object v1alpha1.ObjectRef) bool {
	return id.hasNameOf(object) && sameNamespace(id.namespace, object.Namespace)
}

func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// sameDocument reports whether the API server and a pod would make the same of two manifests.
func sameDocument(a, b any) bool {
	return reflect.DeepEqual(a, b) || reflect.DeepEqual(inAnyOrder("", withoutEmpties(a)), inAnyOrder("", withoutEmpties(b)))
}

// inAnyOrder sorts the lists whose order means nothing. An env var keeps the names of the earlier ones that it refers to.
func inAnyOrder(name string, value any) any {
	if members := asMap(value); members != nil {
		sorted := map[string]any{}
		for key, member := range members {
			sorted[key] = inAnyOrder(key, member)
		}
		return sorted
	}
	items, isList := value.([]any)
	if !isList {
		return value
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = plain.JSON(inAnyOrder("", item))
		if name == "env" {
			texts[i] += plain.JSON(slices.SortedFunc(slices.Values(slice.Where(items[:i], func(earlier any) bool {
				return byName(earlier, item) == 0 || strings.Contains(textAt(item, "value"), "$("+textAt(earlier, "name")+")")
			})), byName))
		}
	}
	if slices.Contains([]string{"env", "volumes", "volumeMounts", "ports", "imagePullSecrets"}, name) {
		slices.Sort(texts)
	}
	return texts
}

func byName(a, b any) int { return cmp.Compare(textAt(a, "name"), textAt(b, "name")) }

// without is a document that lacks what is at a location.
func without(document map[string]any, at ...any) map[string]any {
	if _, exists := yamledit.Location(at).In(document); !exists {
		return document
	}
	return asMap(yamledit.Op{Action: yamledit.Remove, At: at}.AppliedTo(document))
}
