package gitedit

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// kustomizationIn is the path of a folder's kustomization file, or empty.
func (c *checkout) kustomizationIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if c.exists(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// reach adds every file that a folder's kustomization leads to, without building it.
func (d *Draft) reach(c *checkout, dir string, kustomization map[string]any, to places) {
	add := func(c *checkout, name string) {
		if nested := c.kustomizationIn(name); nested != "" && !to[place{c, nested}] {
			to[place{c, nested}] = true
			d.reach(c, name, c.document(nested), to)
		} else if nested == "" {
			to[place{c, name}] = true
		}
	}
	if own := c.kustomizationIn(dir); own != "" {
		to[place{c, own}] = true
	}
	for _, reference := range references(kustomization) {
		if source, isRepository := remoteRepository(reference); isRepository {
			if followed := d.followed(source); followed != nil {
				add(followed, source.Path)
			}
			continue
		}
		if _, file, hasKey := strings.Cut(reference, "="); hasKey && !c.exists(path.Join(dir, reference)) {
			reference = file // A generator's input may be written as KEY=FILE.
		}
		add(c, path.Join(dir, reference))
	}
	// The config of a plugin names files of its own.
	for _, name := range slices.Concat(listAt(kustomization, "transformers"), listAt(kustomization, "generators")) {
		if config, err := c.parse(path.Join(dir, textAt(name))); err == nil {
			for _, reference := range references(config.Documents()) {
				to[place{c, path.Join(dir, reference)}] = true
			}
		}
	}
	for _, entry := range listAt(kustomization, "helmCharts") {
		if chart := c.localChart(dir, kustomization, entry); chart != "" {
			c.addChart(chart, to)
		}
	}
}

// behindLinks are the files that a name leads to, if it has a symbolic link in it. A name that ends in a slash is a folder's.
func (c *checkout) behindLinks(name string) []string {
	targets, _ := c.linked.get(name, func() ([]string, error) {
		resolved, err := filepath.EvalSymlinks(c.absolute(name))
		if err != nil || resolved == c.absolute(name) {
			return nil, nil //nolint:nilerr // A name that leads nowhere shares nothing.
		}
		target, err := filepath.Rel(c.top, resolved)
		if target = filepath.ToSlash(target); c.isDir(target) {
			return append(slices.Clip(c.filesBelow(target)), target+"/"), err
		}
		return []string{target}, err
	})
	return targets
}

// references lists the files and folders that a kustomization, or the config of a built-in plugin, names.
func references(config any) []string {
	var found []string
	var visit func(key string, value any)
	visit = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				// Kustomize reads keys in any case.
				if key = strings.ToLower(key); key != "valuesinline" {
					visit(key, member)
				}
			}
		case []any:
			for _, item := range value {
				visit(key, item)
			}
		case string:
			if !slices.Contains(referenceKeys, key) {
				return
			}
			found = append(found, value)
			// In place of a file's name there may be its content.
			if strings.Contains(value, ":") && key != "patchesstrategicmerge" {
				if inline, err := yamledit.Parse([]byte(value)); err == nil {
					visit("", slice.Where(inline.Documents(), func(document any) bool { return asMap(document) != nil }))
				}
			}
		}
	}
	visit("", config)
	return found
}

var referenceKeys = []string{
	"resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators",
	"patchesstrategicmerge", "path", "paths", "files", "envs", "env", "targetfilepath", "valuesfile", "additionalvaluesfiles",
}
