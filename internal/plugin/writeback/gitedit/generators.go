package gitedit

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
)

// generatorInputs change what a configMapGenerator makes a key from: a literal, a file, or a line of an env file.
// Where a base has the generator, one in the folder is merged into it.
func (o *overlay) generatorInputs(g goal) (attempts []attempt) {
	if g.built.generator == "" || len(g.Path) != 2 || !g.Path.Under("data") {
		return nil
	}
	key, text := g.Path[1].Field, textAt(g.After)
	var additions []attempt
	for _, entry := range o.settings(g, "configMapGenerator") {
		if !o.mayBeNamed(textAt(entry.value, "name")) {
			continue
		}
		dir := path.Dir(entry.file)
		for i, literal := range listAt(entry.value, "literals") {
			if name, old, _ := strings.Cut(textAt(literal), "="); name == key {
				attempts = append(attempts, entry.withItem("literals", i, g.After, key+"="+quotedLike(old, text)))
			}
		}
		for i, item := range listAt(entry.value, "files") {
			name, file, isNamed := strings.Cut(textAt(item), "=")
			if !isNamed {
				name, file = path.Base(name), name
			}
			if file = path.Join(dir, file); name == key && g.After == nil {
				attempts = append(attempts, entry.withItem("files", i, nil, ""))
			} else if name == key && slices.Contains(g.own, file) {
				attempts = append(attempts, func() error { return o.write(file, []byte(text)) })
			}
		}
		for _, item := range listAt(entry.value, "envs") {
			if file := path.Join(dir, textAt(item)); slices.Contains(g.own, file) {
				attempts = append(attempts, func() error {
					return o.setLine(file, key, g.After, g.Before == nil && valueAt(entry.value, "literals") == nil)
				})
			}
		}
		if g.After != nil {
			additions = append(additions, o.newInputs(dir, key, text, asMap(entry.value), entry.set)...)
		}
	}
	for _, home := range o.homes(g) {
		if g.After != nil && len(additions) == 0 {
			merged := map[string]any{"name": o.bareName(g, home), "behavior": "merge"}
			additions = o.newInputs(path.Dir(home), key, text, merged, func(entry any) error { return o.appendTo(home, "configMapGenerator", entry) })
		}
	}
	return append(attempts, additions...)
}

// withItem replaces an item of one of the entry's lists, or removes it if after is nil.
func (s setting) withItem(list string, index int, after any, item string) attempt {
	items := slices.Clone(listAt(s.value, list))
	if items[index] = item; after == nil {
		items = slices.Delete(items, index, index+1)
	}
	if len(items) == 0 {
		return s.with(map[string]any{list: nil})
	}
	return s.with(map[string]any{list: items})
}

// quotedLike keeps the quotes that Kustomize takes off a literal.
func quotedLike(old, text string) string {
	if len(old) > 1 && strings.ContainsAny(old[:1], `"'`) && strings.HasSuffix(old, old[:1]) {
		return old[:1] + text + old[:1]
	}
	return text
}

// setLine changes or removes the line of an env file that sets a key. mayAdd lets it add one.
func (c *checkout) setLine(name, key string, after any, mayAdd bool) error {
	content, _ := c.read(name) // The folder has just been built.
	line := regexp.MustCompile(`(?m)^(\x{feff}?[ \t]*` + regexp.QuoteMeta(key) + `=)[^\r\n]*(\r?\n|\z)`).FindSubmatchIndex(content)
	switch {
	case line == nil && mayAdd:
		return c.write(name, withLastNewline(append(withLastNewline(content), key+"="+textAt(after)...)))
	case line == nil:
		return errNoEffect
	case after == nil:
		return c.write(name, append(content[:line[0]:line[0]], content[line[1]:]...))
	default:
		return c.write(name, slices.Concat(content[:line[3]], []byte(textAt(after)), content[line[4]:]))
	}
}

// newInputs give a generator one more key: as a file if the text has several lines, or else as a literal.
func (c *checkout) newInputs(dir, key, text string, entry map[string]any, set func(any) error) []attempt {
	add := func(list, item string) error {
		return set(helm.Merge(entry, map[string]any{list: append(slices.Clone(listAt(entry, list)), item)}))
	}
	asFile := func() error {
		if !strings.Contains(text, "\n") || c.exists(path.Join(dir, key)) || isHidden(key) {
			return errNoEffect
		}
		if err := c.write(path.Join(dir, key), []byte(text)); err != nil {
			return err
		}
		return add("files", key)
	}
	return []attempt{asFile, func() error { return add("literals", key+"="+text) }}
}
