package helmvalues

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
)

// ID names a rendered object.
type ID struct{ Group, Kind, Namespace, Name string }

func (id ID) String() string { return id.Kind + " " + id.Name }

type objects map[ID]helm.Object

func index(rendered []helm.Object, namespace string) objects {
	all := objects{}
	for _, object := range rendered {
		named := unstructured.Unstructured{Object: object.Document}
		all[ID{named.GroupVersionKind().Group, named.GetKind(), cmp.Or(named.GetNamespace(), namespace), named.GetName()}] = object
	}
	return all
}

// difference is a scalar, or a whole object, that is not as wanted. Nil means absent.
type difference struct {
	object   ID
	template string
	// keys lead to it, as children names them. There are none for a whole object.
	keys       []string
	have, want any
}

func (d difference) id() string { return fmt.Sprintf("%#v %q", d.object, d.keys) }

// place is like id, but the same for objects whose name is random.
func (d difference) place() string {
	if len(d.keys) == 0 {
		return d.template + " " + d.object.Kind
	}
	return d.id()
}

func (d difference) field() string {
	return strings.ReplaceAll(strings.Join(d.keys, "."), ".[", "[")
}

type differences map[string]difference

func (all differences) sorted() []difference {
	var list []difference
	for _, id := range slices.Sorted(maps.Keys(all)) {
		list = append(list, all[id])
	}
	return list
}

// first is the difference to work on. Env vars, arguments and files come last: they may be derived
// from other fields. A changed field comes before one that is added or removed, which it may bring along.
func (all differences) first() difference {
	mayBeDerived := func(d difference) int {
		return slices.IndexFunc([]string{"env", "args", "command", "data"}, func(key string) bool { return slices.Contains(d.keys, key) })
	}
	comesOrGoes := func(d difference) int {
		if d.have == nil || d.want == nil {
			return 1
		}
		return 0
	}
	return slices.MinFunc(all.sorted(), func(a, b difference) int {
		return cmp.Or(cmp.Compare(mayBeDerived(a), mayBeDerived(b)), cmp.Compare(comesOrGoes(a), comesOrGoes(b)))
	})
}

func (all differences) describe() []string {
	var lines []string
	for _, d := range all.sorted() {
		switch {
		case len(d.keys) > 0:
			lines = append(lines, fmt.Sprintf("%s of %s", d.field(), d.object))
		case d.have == nil:
			lines = append(lines, d.object.String()+" (removed)")
		default:
			lines = append(lines, d.object.String()+" (added)")
		}
	}
	return lines
}

// improveOn reports whether an earlier difference is gone, or is a text with fewer wrong words.
func (all differences) improveOn(earlier differences) bool {
	for id, was := range earlier {
		if _, isGone := all[difference{object: was.object}.id()]; isGone {
			continue // Its fields no longer differ only because the whole object does.
		}
		if now, remains := all[id]; !remains || now.wrongWords() < was.wrongWords() && now.wrongWords() > 0 {
			return true
		}
	}
	return false
}

// beyond lists the differences that are new, or worse than earlier.
func (all differences) beyond(earlier differences) differences {
	extra := differences{}
	for id, now := range all {
		if was, existed := earlier[id]; !existed || now.wrongWords() > was.wrongWords() && was.wrongWords() > 0 {
			extra[id] = now
		}
	}
	return extra
}

// wrongWords is zero unless both sides are text.
func (d difference) wrongWords() int {
	have, hasText := d.have.(string)
	want, wantsText := d.want.(string)
	count := 0
	if hasText && wantsText {
		for _, h := range hunks(tokens(have), tokens(want)) {
			count += len(h.removed) + len(h.added)
		}
	}
	return count
}

// compare lists how got differs from wanted. A field that only got has is no difference if the live object has it too.
func compare(got, wanted objects, live map[ID]map[string]any) differences {
	all := differences{}
	either := maps.Clone(got)
	maps.Copy(either, wanted)
	for id, object := range either {
		d := difference{object: id, template: object.Template}
		have, want := got[id].Document, wanted[id].Document
		switch {
		case have == nil:
			d.want = want
			all[d.id()] = d
		case want == nil:
			d.have = have
			all[d.id()] = d
		default:
			// A manifest may leave its namespace to the release.
			all.collect(d, withoutNamespace(have), withoutNamespace(want), live[id])
		}
	}
	return all
}

func withoutNamespace(document map[string]any) map[string]any {
	return helm.Merge(document, map[string]any{"metadata": map[string]any{"namespace": nil}})
}

func (all differences) collect(d difference, have, want, live any) {
	if reflect.DeepEqual(have, want) {
		return
	}
	name := ""
	if len(d.keys) > 0 {
		name = d.keys[len(d.keys)-1]
	}
	if isLeaf(name, have) || isLeaf(name, want) {
		if d.have, d.want = have, want; !sameLeaf(d.keys, have, want) && (want != nil || !sameLeaf(d.keys, have, live)) {
			all[d.id()] = d
		}
		if !isCollection(have) && !isCollection(want) {
			return
		}
	}
	haves, wants, lives := children(name, have), children(name, want), children(name, live)
	either := maps.Clone(haves)
	maps.Copy(either, wants)
	for key := range either {
		below := difference{object: d.object, template: d.template, keys: append(slices.Clone(d.keys), key)}
		all.collect(below, haves[key], wants[key], lives[key])
	}
	if name == "env" && !sameReferences(asList(have), asList(want)) {
		d.have, d.want = have, want
		all[d.id()] = d
	}
}

// isLeaf counts an empty map only where it means something: "emptyDir: {}" is a volume, and "podSelector: {}" selects every pod.
func isLeaf(name string, value any) bool {
	if members, isMap := value.(map[string]any); isMap {
		return len(members) == 0 && (name == "emptyDir" || strings.HasPrefix(name, "[") || strings.HasSuffix(name, "Selector") && name != "nodeSelector")
	}
	return value != nil && !isCollection(value)
}

// sameLeaf allows for the API server, which rewrites quantities and drops an empty env value.
func sameLeaf(keys []string, a, b any) bool {
	if reflect.DeepEqual(a, b) || slices.Contains(keys, "env") && (a == "" && b == nil || a == nil && b == "") {
		return true
	}
	if !slices.Contains(keys, "resources") && !slices.Contains(keys, "sizeLimit") {
		return false
	}
	first, err1 := resource.ParseQuantity(text(a))
	second, err2 := resource.ParseQuantity(text(b))
	return err1 == nil && err2 == nil && first.Cmp(second) == 0
}

// sameReferences reports whether each $(NAME) in the env vars that both lists have is defined above it in both, or in neither.
func sameReferences(a, b []any) bool {
	position := func(list []any, name any) int {
		return slices.IndexFunc(list, func(item any) bool { return reflect.DeepEqual(asMap(item)["name"], name) })
	}
	for i, item := range a {
		value := text(asMap(item)["value"])
		for j := 0; j < len(a) && strings.Contains(value, "$("); j++ {
			name := asMap(a[j])["name"]
			user, used := position(b, asMap(item)["name"]), position(b, name)
			if strings.Contains(value, "$("+text(name)+")") && user >= 0 && used >= 0 && (j < i) != (used < user) {
				return false
			}
		}
	}
	return true
}

// isReordered reports whether two values have a list in which the items that both have are in another order.
func isReordered(name string, a, b any) bool {
	first, second := children(name, a), children(name, b)
	shared := func(list any, other map[string]any) []string {
		return slices.DeleteFunc(itemKeys(name, asList(list)), func(key string) bool { return other[key] == nil })
	}
	if !slices.Equal(shared(a, second), shared(b, first)) {
		return true
	}
	for key, child := range first {
		if isCollection(child) && isReordered(key, child, second[key]) {
			return true
		}
	}
	return false
}
