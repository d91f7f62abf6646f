package gitedit

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
)

// kustomizationIn is the path of a folder's kustomization file, or empty.
func (c *checkout) kustomizationIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if c.exists(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// reach adds a kustomization, and every file that it leads to, to files.
func (c *checkout) reach(kustomization string, files map[string]bool) {
	if files[kustomization] {
		return
	}
	files[kustomization] = true
	file, err := c.parse(kustomization)
	if err != nil {
		return // It builds nothing, so it shares nothing.
	}
	for _, reference := range references(file.Documents()) {
		if _, file, hasKey := strings.Cut(reference, "="); hasKey && !c.exists(path.Join(path.Dir(kustomization), reference)) {
			reference = file // A generator's input may be written as KEY=FILE.
		}
		name := path.Join(path.Dir(kustomization), reference)
		if nested := c.kustomizationIn(name); nested != "" {
			c.reach(nested, files)
		} else if c.exists(name) {
			files[name] = true
		}
	}
}

// ownFiles are the files that an overlay uses, that lie in its folder, and that no other overlay
// uses. An edit anywhere else could change another environment.
func (c *checkout) ownFiles(dir string) ([]string, error) {
	entry := c.kustomizationIn(dir)
	used := map[string]bool{}
	c.reach(entry, used)
	own := maps.Clone(used)
	err := c.walk(".", func(name string, isDir bool) error {
		if isDir || used[name] || !slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
			return nil
		}
		shared := map[string]bool{}
		c.reach(name, shared)
		if shared[entry] {
			return fmt.Errorf("%s is also the base of %s, which would change with it; edit it by hand", dir, path.Dir(name))
		}
		maps.DeleteFunc(own, func(file string, _ bool) bool { return shared[file] })
		return nil
	})
	maps.DeleteFunc(own, func(file string, _ bool) bool {
		return dir != "." && !strings.HasPrefix(file, dir+"/") || strings.HasPrefix(file, "../")
	})
	return slices.Sorted(maps.Keys(own)), err
}
