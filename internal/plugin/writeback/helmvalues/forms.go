package helmvalues

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// form is what a value would have to become to give a change. Nil removes it.
type form struct {
	value any
	// fit says how well what the value holds now agrees with the manifest. Above zero, that alone is a reason to try it.
	fit float64
}

// forms lists what a value that holds current might become, if it stands for the view.
func (v view) forms(key string, current any) []form {
	var all []form
	if enabled, isSwitch := current.(bool); isSwitch && (v.have == nil || v.want == nil) {
		all = append(all, form{!enabled, map[bool]float64{true: -1, false: -3}[enabled == (v.want == nil)]})
	}
	switch {
	case isCollection(v.have) || isCollection(v.want):
		return append(all, v.collectionForms(current)...)
	case v.name == "image" && (asMap(current) != nil && slices.Contains(words(key), "image") || asMap(current)["repository"] != nil):
		return imageForms(asMap(current), text(v.have), text(v.want))
	case isCollection(current):
		return nil
	default:
		return append(all, v.scalarForms(current)...)
	}
}

func (v view) collectionForms(current any) []form {
	var all []form
	if written, isText := current.(string); isText {
		// Some charts take YAML as text, so that it can hold templates.
		if added, ok := carry(nil, v.name, v.have, v.want, v.below); ok && !isEmpty(added) && (written == "" || strings.Contains(written, "\n")) {
			all = append(all, form{withLines(written, string(yamledit.Marshal(added))), -3})
		}
		if written != "" {
			return all
		}
		current = nil
	}
	if v.want == nil && reflect.DeepEqual(current, v.have) {
		all = append(all, form{nil, 3})
	}
	if carried, ok := carry(current, v.name, v.have, v.want, v.below); ok {
		fit := agreement(current, v.have)
		if v.reshaped {
			// It has only the one item, so the others say nothing against it.
			fit = max(fit, 0) - 0.5
		}
		if slices.ContainsFunc(v.siblings, func(name string) bool { return asMap(current)[name] != nil }) {
			fit += 3
		}
		all = append(all, form{carried, fit})
		if asMap(current)["enabled"] == false && v.have == nil {
			all = append(all, form{helm.Merge(asMap(carried), map[string]any{"enabled": true}), max(agreement(current, v.want), 0.5)})
		}
	}
	// A value that is set may take the place of all that the chart writes without it.
	if sameShape := current == nil || reflect.TypeOf(current) == reflect.TypeOf(v.want); sameShape && isEmpty(current) && !isEmpty(v.have) && !v.reshaped {
		all = append(all, form{v.want, -2})
	}
	return all
}

// agreement is positive if a map or list has scalars that the manifest has too, and negative if it has only others.
func agreement(current, rendered any) float64 {
	same, other := 0, 0
	var visit func(current, rendered any)
	visit = func(current, rendered any) {
		for key, member := range asMap(current) {
			visit(member, asMap(rendered)[key])
		}
		for _, item := range asList(current) {
			if indexOf(asList(rendered), item) >= 0 {
				same++
			} else {
				other++
			}
		}
		if text(current) != "" && text(current) == text(rendered) {
			same++
		} else if text(current) != "" {
			other++
		}
	}
	visit(current, rendered)
	switch {
	case same > 0 && same >= other:
		return 3
	case same == 0 && other > 0:
		return -1.5
	default:
		return 0
	}
}

// carry makes in a value the change that turns have into want, along the keys below.
func carry(into any, name string, have, want any, below []string) (any, bool) {
	switch {
	case asList(have) != nil || asList(want) != nil:
		if into != nil && reflect.TypeOf(into) != reflect.TypeFor[[]any]() {
			return nil, false
		}
		items := carryItems(asList(into), name, asList(have), asList(want))
		return items, !slices.EqualFunc(items, asList(into), reflect.DeepEqual)
	case len(below) == 0 || asMap(have) == nil && asMap(want) == nil:
		return like(into, want), true
	case into != nil && asMap(into) == nil:
		return nil, false
	}
	members, key := helm.Merge(asMap(into), nil), below[0]
	switch old, wanted := asMap(have)[key], asMap(want)[key]; {
	case have == nil:
		return helm.Merge(members, asMap(want)), true
	case wanted == nil && asList(old) == nil:
		delete(members, key)
		return members, asMap(into)[key] != nil
	default:
		var ok bool
		members[key], ok = carry(members[key], key, old, wanted, below[1:])
		return members, ok
	}
}

// carryItems changes and removes the items that a list has of those, and adds the new ones.
func carryItems(into []any, name string, have, want []any) []any {
	if reflect.DeepEqual(into, have) {
		return append([]any{}, want...)
	}
	items := append([]any{}, into...)
	haveKeys, wantKeys := itemKeys(name, have), itemKeys(name, want)
	isPositional := slices.Contains(haveKeys, "[0]")
	placed := map[int]bool{}
	for i, old := range have {
		if indexOf(want, old) >= 0 {
			continue
		}
		at := indexOf(items, old)
		if at < 0 && !isPositional && asMap(old) != nil {
			at = slices.Index(itemKeys(name, items), haveKeys[i])
		}
		j := slices.Index(wantKeys, haveKeys[i])
		isChanged := j >= 0 && indexOf(have, want[j]) < 0
		switch placed[j] = isChanged; {
		case at >= 0 && isChanged:
			items[at] = withChange(items[at], old, want[j])
		case at >= 0:
			items = slices.Delete(items, at, at+1)
		}
	}
	for j, item := range want {
		if placed[j] || indexOf(have, item) >= 0 {
			continue
		}
		at := len(items)
		if j+1 < len(want) && indexOf(items, want[j+1]) >= 0 {
			at = indexOf(items, want[j+1])
		}
		items = slices.Insert(items, at, item)
	}
	return items
}

// withChange keeps the members of an item that did not change as they are written, since they may be templates.
func withChange(item, have, want any) any {
	if asMap(item) == nil || asMap(have) == nil || asMap(want) == nil {
		return want
	}
	members := maps.Clone(asMap(item))
	for key := range helm.Merge(asMap(have), asMap(want)) {
		switch old, wanted := asMap(have)[key], asMap(want)[key]; {
		case wanted == nil:
			delete(members, key)
		case !reflect.DeepEqual(old, wanted):
			members[key] = withChange(members[key], old, wanted)
		}
	}
	return members
}

// imageForms set the parts of an image that changed, under the names that are customary for them.
func imageForms(current map[string]any, have, want string) []form {
	split := func(reference string) (name, tag, digest string) {
		name, digest, _ = strings.Cut(reference, "@")
		if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
			name, tag = name[:colon], name[colon+1:]
		}
		return name, tag, digest
	}
	keyFor := func(keys ...string) string {
		for _, key := range keys {
			if _, exists := current[key]; exists {
				return key
			}
		}
		return keys[0]
	}
	oldName, oldTag, oldDigest := split(have)
	name, tag, digest := split(want)
	nameKey, changed, fit := keyFor("repository", "image", "repo"), map[string]any{}, 0.0
	if written := text(current[keyFor("repository", "image", "repo", "name")]); written != "" {
		fit = map[bool]float64{true: 5, false: -3}[strings.HasSuffix(oldName, written)]
	}
	if tag != oldTag {
		changed["tag"] = tag
	}
	if digest != oldDigest {
		changed[keyFor("digest", "sha")] = digest
	}
	if name == oldName {
		return []form{{helm.Merge(current, changed), fit}}
	}
	all := []form{{helm.Merge(helm.Merge(current, changed), map[string]any{nameKey: name}), fit - 0.5}}
	if registry, repository, ok := strings.Cut(name, "/"); ok && keyFor("", "registry") != "" {
		if changed["registry"] = registry; !strings.HasSuffix(oldName, "/"+repository) && oldName != repository {
			changed[nameKey] = repository
		}
		all = append(all, form{helm.Merge(current, changed), fit})
	}
	return all
}
