package argocdset

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

type gitGenerator struct {
	RepoURL, Revision  string
	Directories, Files []pathRule
	PathParamPrefix    string
	Values             map[string]any
}

type pathRule struct {
	Path    string
	Exclude bool
}

func (s *set) git(g *gitGenerator, in scope) (rows []row, err error) {
	if in.isImagined && strings.Contains(g.RepoURL+g.Revision, imaginedSuffix) {
		return nil, nil
	}
	repository, err := s.Repository(g.RepoURL, g.Revision)
	if err != nil {
		return nil, err
	}
	add := func(name string, content map[string]any, items []Item, isImagined bool) error {
		r, err := s.withValues(row{helm.Merge(s.inSyntax(content), s.pathParameters(g, name)), items, isImagined, isImagined}, g.Values, in)
		rows = append(rows, r)
		return err
	}
	for _, name := range g.selected(repository.Files()) {
		items := []Item{{}}
		if len(g.Files) > 0 {
			if items, err = g.itemsIn(repository, name); err != nil {
				return nil, err
			}
		}
		for _, item := range items {
			isFirst := len(rows) == 0
			if err := add(name, item.Values, slice.Where([]Item{item}, func(item Item) bool { return item.File != "" }), false); err != nil {
				return nil, err
			}
			if isFirst && !in.isOverride {
				_ = add(g.nextPath(name), next(item.Values), nil, true) // It takes the same values as the row before.
			}
		}
	}
	return rows, nil
}

// selected are the files, or the folders, that the generator's rules include.
func (g *gitGenerator) selected(files []string) []string {
	rules, names := g.Files, files
	if len(g.Files) == 0 {
		rules, names = g.Directories, foldersOf(files)
	}
	isIncluded := map[string]bool{}
	for _, excludes := range []bool{false, true} {
		for _, rule := range slice.Where(rules, func(rule pathRule) bool { return rule.Exclude == excludes }) {
			for _, name := range slice.Where(names, g.matcher(rule.Path)) {
				isIncluded[name] = !excludes
			}
		}
	}
	return slice.Where(names, func(name string) bool { return isIncluded[name] })
}

// matcher lets a * cross folders only for files, which Argo CD lists with git ls-files.
func (g *gitGenerator) matcher(pattern string) func(name string) bool {
	if compiled, err := glob.Compile(pattern); err == nil && len(g.Files) > 0 {
		return compiled.Match
	}
	return func(name string) bool {
		matches, _ := path.Match(pattern, name) // A bad pattern matches nothing.
		return matches
	}
}

// foldersOf leaves out the hidden ones, as Argo CD does.
func foldersOf(files []string) (folders []string) {
	for _, name := range files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if !strings.Contains("/"+dir, "/.") {
				folders = append(folders, dir)
			}
		}
	}
	return slice.SortedSet(folders)
}

func (g *gitGenerator) itemsIn(repository Repository, name string) (items []Item, err error) {
	content, err := repository.ReadFile(name)
	if err != nil {
		return nil, err
	}
	file, err := yamledit.Parse(content)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	document, _ := yamledit.Location{0}.In(file.Documents())
	list, isList := document.([]any)
	if !isList {
		list = []any{document}
	}
	for i, entry := range list {
		item := Item{At: yamledit.Location{0}, File: name, URL: g.RepoURL, Revision: g.Revision}
		if item.Values, _ = entry.(map[string]any); isList {
			item.At = item.At.Then(i)
		}
		items = append(items, item)
	}
	return items, nil
}

// nextPath changes the parts of a path that no rule spells out.
func (g *gitGenerator) nextPath(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if !slices.ContainsFunc(slices.Concat(g.Files, g.Directories), func(rule pathRule) bool {
			return !rule.Exclude && strings.ContainsAny(rule.Path, "*?[") && slices.Contains(strings.Split(rule.Path, "/"), part)
		}) {
			parts[i] = strings.TrimSuffix(part, path.Ext(part)) + imaginedSuffix + path.Ext(part)
		}
	}
	return path.Join(parts...)
}

func (s *set) pathParameters(g *gitGenerator, name string) map[string]any {
	dir, parts := name, map[string]any{}
	if len(g.Files) > 0 {
		dir, parts["filename"], parts["filenameNormalized"] = path.Dir(name), path.Base(name), normalize(path.Base(name))
	}
	parts["basename"], parts["basenameNormalized"] = path.Base(dir), normalize(path.Base(dir))
	segments, at := strings.Split(dir, "/"), yamledit.Location{"path"}
	if g.PathParamPrefix != "" {
		at = yamledit.Location{g.PathParamPrefix, "path"}
	}
	if s.spec.GoTemplate {
		parts["path"], parts["segments"] = dir, segments
		return helm.With(nil, at, parts)
	}
	parameters, key := s.inSyntax(helm.With(nil, at, parts)), strings.TrimPrefix(g.PathParamPrefix+".path", ".")
	parameters[key] = dir
	for i, segment := range segments {
		parameters[fmt.Sprintf("%s[%d]", key, i)] = segment
	}
	return parameters
}
