package helmvalues

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
)

// view is one way to see a difference that a single value might stand for: the field itself, a map
// or list around it, an env var or a flag by its name, or a line of a config file.
type view struct {
	name       string
	have, want any
	// below leads from here to the difference.
	below []string
	// reshaped is set if the manifest has another shape, as when a map stands for a list of env vars.
	reshaped bool
	// isPartOfNew is set for an added item, and inside an added map. A value is likelier to hold the list, or the whole map.
	isPartOfNew bool
	// siblings name the other items, where a map stands for a list.
	siblings []string
	change   textChange
}

func viewsOf(have, want any, name string, keys []string) []view {
	var views []view
	for i, key := range keys {
		holder, isList, siblings := name, asList(have) != nil || asList(want) != nil, children(name, have)
		have, want = siblings[key], children(name, want)[key]
		if name = key; !isList {
			v := view{name: key, have: have, want: want, below: keys[i+1:], isPartOfNew: len(siblings) == 0 && i > 1}
			if key == "name" {
				v.name = holder // Of all the names in a chart, this is the one of a secretRef, say.
			}
			if !strings.HasPrefix(v.name, "[") || !v.isPartOfNew {
				views = append(views, v)
			}
			continue
		}
		views = append(views, view{name: holder, have: have, want: want, below: keys[i+1:], isPartOfNew: have == nil})
		var itemViews []view
		if asMap(have) != nil || asMap(want) != nil {
			itemViews = namedItemViews(holder, asMap(have), asMap(want), keys[i+1:])
		} else if strings.HasPrefix(key, "[-") {
			itemViews = flagViews(key, have, want)
		}
		for _, v := range itemViews {
			for sibling := range siblings {
				v.siblings = append(v.siblings, strings.Trim(sibling, "[-]"))
			}
			views = append(views, v)
		}
	}
	if strings.Contains(text(have)+text(want), "\n") || strings.HasPrefix(text(want), "{") {
		views = append(views, fileViews(name, text(have), text(want))...)
	}
	return views
}

// asMember sees a value as the only member of a map.
func asMember(name, key string, have, want any, below ...string) view {
	return view{name: name, have: map[string]any{key: have}, want: map[string]any{key: want}, below: append([]string{key}, below...), reshaped: true}
}

// namedItemViews see an item such as an env var as NAME: VALUE.
func namedItemViews(list string, have, want map[string]any, below []string) []view {
	name := text(helm.Merge(have, want)["name"])
	if name == "" {
		return nil
	}
	withoutName := func(item map[string]any) any {
		if item == nil {
			return nil
		}
		item = maps.Clone(item)
		delete(item, "name")
		return item
	}
	views := []view{asMember(list, name, withoutName(have), withoutName(want), below...)}
	switch {
	case have["valueFrom"] != nil || want["valueFrom"] != nil:
		return append(views, asMember("valueFrom", name, have["valueFrom"], want["valueFrom"]), asMember(list, name, have["valueFrom"], want["valueFrom"]))
	case list == "env":
		return slices.Insert(views, 0, view{name: name, have: have["value"], want: want["value"]}, asMember(list, name, have["value"], want["value"]))
	case len(below) == 1:
		return append(views, view{name: name, have: have[below[0]], want: want[below[0]]})
	default:
		return views
	}
}

// flagViews see --name=value as name: value, and as an item that the template puts the dashes on.
func flagViews(key string, have, want any) []view {
	flag, isValue := strings.CutSuffix(strings.Trim(key, "[]"), " value")
	flag, _, _ = strings.Cut(flag, " #")
	name := strings.TrimLeft(flag, "-")
	valueOf := func(argument, bare any) any {
		if _, value, hasValue := strings.Cut(text(argument), "="); hasValue && !isValue {
			return value
		} else if argument == nil || isValue {
			return argument
		}
		return bare
	}
	asItems := func(name string, have, want any) view {
		isAbsent := func(item any) bool { return item == nil }
		return view{name: name, have: slices.DeleteFunc([]any{have}, isAbsent), want: slices.DeleteFunc([]any{want}, isAbsent), below: []string{key}, reshaped: true}
	}
	undashed := func(argument any) any {
		if argument == nil {
			return nil
		}
		return strings.TrimLeft(text(argument), "-")
	}
	return []view{
		{name: name, have: valueOf(have, true), want: valueOf(want, true)},
		asItems(name, valueOf(have, nil), valueOf(want, nil)), // a flag that is repeated
		asItems("args", undashed(have), undashed(want)),
		asMember("args", name, valueOf(have, ""), valueOf(want, "")),
		asMember("args", name, valueOf(have, true), valueOf(want, true)),
		asMember("args", flag, valueOf(have, ""), valueOf(want, "")),
	}
}

var (
	settingPattern = regexp.MustCompile(`^\s*([\w.-]+)(?:\s*[=:]\s*|\s+)"?(.*?)"?;?\s*$`)
	sectionPattern = regexp.MustCompile(`^\s*\[([^\]]+)\]\s*$`)
)

// fileViews look into a config file: at its tree if it is YAML or JSON, and at its first changed line.
func fileViews(name, have, want string) []view {
	var views []view
	before, err1 := helm.ParseValues([]byte(have))
	after, err2 := helm.ParseValues([]byte(want))
	if inner := (differences{}); err1 == nil && err2 == nil {
		if inner.collect(difference{}, before, after, nil); len(inner) > 0 {
			keys := inner.sorted()[0].keys
			views = append(viewsOf(before, after, name, keys), view{name: name, have: before, want: after, below: keys, reshaped: true})
		}
	}

	oldLines := strings.Split(have, "\n")
	changed := hunks(oldLines, strings.Split(want, "\n"))
	if len(changed) == 0 {
		return views
	}
	first := changed[0]
	section := ""
	// A new section comes before its first setting.
	firstSetting := slices.IndexFunc(first.added, settingPattern.MatchString)
	for _, line := range slices.Concat(oldLines[:first.start], first.added[:max(firstSetting, 0)]) {
		if match := sectionPattern.FindStringSubmatch(line); match != nil {
			section = match[1]
		}
	}
	removed, added := settings(first.removed), settings(first.added)
	if keys := slices.Sorted(maps.Keys(helm.Merge(removed, added))); len(keys) > 0 {
		key := keys[0]
		views = append(views, view{name: key, have: removed[key], want: added[key]}, asMember(name, key, removed[key], added[key]))
		if section != "" {
			views = append(views, asMember(name, section, removed, added, key))
		}
	}
	return append(views, view{name: name, have: lineList(first.removed), want: lineList(first.added), below: []string{"[0]"}, reshaped: true})
}

func settings(lines []string) map[string]any {
	members := map[string]any{}
	for _, line := range lines {
		if match := settingPattern.FindStringSubmatch(line); match != nil {
			members[match[1]] = match[2]
		}
	}
	return members
}

func lineList(lines []string) []any {
	items := []any{}
	for _, line := range lines {
		items = append(items, strings.TrimSpace(line))
	}
	return items
}
