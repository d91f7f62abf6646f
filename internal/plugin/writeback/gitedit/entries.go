package gitedit

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

// setting is an item of a list in one of the folder's own kustomizations or, if it has no file, in the owner.
type setting struct {
	file  string
	index int
	value any
	// set replaces the item, or with nil removes it.
	set func(value any) error
}

// with sets some members of the item, and removes those that are nil.
func (s setting) with(members map[string]any) attempt {
	return func() error {
		changed := helm.Merge(asMap(s.value), members)
		maps.DeleteFunc(changed, func(_ string, member any) bool { return member == nil })
		return s.set(changed)
	}
}

// settings lists the items under the given keys, those that Kustomize applies last first.
func (o *overlay) settings(g goal, keys ...string) (all []setting) {
	for _, name := range slices.Backward(o.kustomizations(g)) {
		for _, key := range keys {
			for i, value := range listAt(o.document(name), key) {
				at := yamledit.Location{0, key, i}
				all = append(all, setting{name, i, value, func(after any) error {
					if after == nil {
						return o.apply(name, yamledit.Op{Action: yamledit.Remove, At: at})
					}
					return o.apply(name, yamledit.Diff(at, value, after)...)
				}})
			}
		}
	}
	for _, key := range keys {
		for i, value := range g.recipe.lists[key] {
			all = append(all, setting{"", i, value, func(after any) error {
				return g.recipe.setList(key, slices.Concat(g.recipe.lists[key][:i], []any{after}, g.recipe.lists[key][i+1:]))
			}})
		}
	}
	slices.Reverse(all)
	return all
}

// kustomizations are the folder's own, the outermost first.
func (o *overlay) kustomizations(g goal) []string {
	return slices.SortedStableFunc(slices.Values(slice.Where(g.own, func(name string) bool { return isKustomization(name) && o.exists(name) })),
		func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
}

// homes are the kustomizations that can take a new patch or generator for the object: the outermost that leads to it.
func (o *overlay) homes(g goal) []string {
	if g.recipe.kustomization == nil {
		return nil
	} else if entry := o.kustomizationIn(o.dir); entry != "" {
		return []string{entry}
	}
	for _, name := range o.kustomizations(g) {
		read := places{}
		o.app.reach(o.checkout, path.Dir(name), o.document(name), read)
		if read[place{o.checkout, cmp.Or(g.built.file, g.built.generator)}] {
			return []string{name}
		}
	}
	return nil
}

func (o *overlay) replicaEntries(g goal) (attempts []attempt) {
	for _, entry := range o.settings(g, "replicas") {
		if g.Path.Is("spec", "replicas") && g.After != nil && o.mayBeNamed(textAt(entry.value, "name")) {
			attempts = append(attempts, entry.with(map[string]any{"count": g.After}))
		}
	}
	return attempts
}

// imageChange is the members of an entry of images that make an edit, or nil if it is not of an image.
func imageChange(g goal) map[string]any {
	if nameOf(g.Path) != "image" || textAt(g.After) == "" {
		return nil
	}
	before, after, members := parseImage(textAt(g.Before)), parseImage(textAt(g.After)), map[string]any{}
	for key, part := range map[string][2]string{"newName": {before.name, after.name}, "newTag": {before.tag, after.tag}, "digest": {before.digest, after.digest}} {
		if part[0] != part[1] && part[1] == "" {
			members[key] = nil
		} else if part[0] != part[1] {
			members[key] = part[1]
		}
	}
	return members
}

// entriesOfImage are those that may give the image that an edit replaces.
func (o *overlay) entriesOfImage(g goal) []setting {
	return slice.Where(o.settings(g, "images"), func(entry setting) bool {
		return imageChange(g) != nil && cmp.Or(textAt(entry.value, "newName"), parseImage(textAt(entry.value, "name")).name) == parseImage(textAt(g.Before)).name
	})
}

func (o *overlay) imageEntries(g goal) (attempts []attempt) {
	for _, entry := range o.entriesOfImage(g) {
		// Where the entry only renames the image, the tag is better changed where it is written.
		change := imageChange(g)
		if change["newName"] != nil || valueAt(entry.value, "newTag") != nil || valueAt(entry.value, "digest") != nil || !slices.Contains(g.own, g.built.file) {
			attempts = append(attempts, entry.with(change))
		}
	}
	return attempts
}

// ownerEntries add to the owner's own settings, which is the last place that is the app's alone.
func (o *overlay) ownerEntries(g goal) (attempts []attempt) {
	add := func(list string, item any) {
		if items, isTaken := g.recipe.lists[list]; isTaken {
			attempts = append(attempts, func() error { return g.recipe.setList(list, append(slices.Clone(items), item)) })
		}
	}
	if imageChange(g) != nil {
		after := parseImage(textAt(g.After))
		for _, entry := range append(o.entriesOfImage(g), setting{value: map[string]any{"name": parseImage(textAt(g.Before)).name}}) {
			image := map[string]any{"name": textAt(entry.value, "name"), "newName": after.name, "newTag": after.tag, "digest": after.digest}
			maps.DeleteFunc(image, func(key string, member any) bool { return member == "" || key == "newName" && member == image["name"] })
			add("images", image)
		}
	}
	if g.Path.Is("spec", "replicas") && g.After != nil {
		add("replicas", map[string]any{"name": o.bareName(g, o.kustomizationIn(o.dir)), "count": g.After})
	}
	merges, operations := o.newPatches(g, o.kustomizationIn(o.dir))
	for _, p := range slices.Concat(merges, operations) {
		add("patches", map[string]any{"target": p.target, "patch": string(yamledit.Marshal(p.content))})
	}
	return attempts
}
