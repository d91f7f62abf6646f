package gitedit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gobwas/glob"

	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

func (s *argoSource) recipe(ctx context.Context) (*recipe, error) {
	settings, err := s.settings(ctx)
	if err != nil {
		return nil, err
	}
	name := s.in.kustomizationIn(s.dir)
	if name == "" || settings["directory"] != nil && settings["kustomize"] == nil && hasSettings(asMap(settings["directory"])) {
		return s.plainRecipe(asMap(settings["directory"])), nil
	}
	file, err := s.in.parse(name)
	if err != nil {
		return nil, err
	}
	own, environment := asMap(settings["kustomize"]), s.environment(ctx)
	r := &recipe{affixes: own, also: s.overrideFiles(), lists: map[string][]any{"patches": listAt(own, "patches"), "images": nil, "replicas": nil}}
	for _, image := range listAt(own, "images") {
		r.lists["images"] = append(r.lists["images"], imageEntry(environment.Text(textAt(image))))
	}
	for _, entry := range listAt(own, "replicas") {
		count, _ := strconv.ParseInt(fmt.Sprint(valueAt(entry, "count")), 10, 64) // Argo CD deploys nothing with any other.
		r.lists["replicas"] = append(r.lists["replicas"], map[string]any{"name": valueAt(entry, "name"), "count": count})
	}
	r.kustomization = s.withOwnSettings(asMap(valueAt(file.Documents(), 0)), own, r.lists, environment)
	r.setList = func(list string, items []any) error {
		written := slices.Clone(items)
		for i, item := range items {
			if i < len(r.lists[list]) && reflect.DeepEqual(item, r.lists[list][i]) {
				written[i] = listAt(own, list)[i]
			} else if list == "images" {
				written[i] = environment.Escaped(imageText(item, textAt(own, list, i)))
			}
		}
		return s.set(ctx, yamledit.Location{"kustomize", list}, written)
	}
	if s.title != "" {
		r.lists = nil
	}
	return r, nil
}

// hasSettings is false of what Argo CD drops as empty before it decides the source's type.
func hasSettings(directory map[string]any) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(directory)), func(value any) bool { return value != false && value != "" && asMap(value) == nil })
}

// withOwnSettings does to a kustomization what Argo CD does with kustomize edit.
func (s *argoSource) withOwnSettings(kustomization, own map[string]any, lists map[string][]any, environment *expand.Syntax) map[string]any {
	edited := helm.Merge(kustomization, nil)
	for _, key := range []string{"namePrefix", "nameSuffix", "namespace"} {
		if text := textAt(own, key); text != "" {
			edited[key] = text
		}
	}
	for _, list := range []string{"images", "replicas"} {
		kept := slice.Without(listAt(edited, list), func(entry any) bool {
			return slices.ContainsFunc(lists[list], func(other any) bool { return byName(entry, other) == 0 })
		})
		edited[list] = slices.Concat(kept, lists[list])
	}
	edited["patches"] = slices.Concat(listAt(edited, "patches"), lists["patches"])
	edited["components"] = slices.Concat(listAt(edited, "components"), s.in.components(s.dir, own))
	if labels := own["commonLabels"]; len(asMap(labels)) > 0 {
		edited["labels"] = append(slices.Clone(listAt(edited, "labels")), map[string]any{
			"pairs": expand.Texts(labels, environment.Text), "includeSelectors": own["labelWithoutSelector"] != true, "includeTemplates": own["labelIncludeTemplates"] == true,
		})
	}
	annotations := own["commonAnnotations"]
	if own["commonAnnotationsEnvsubst"] == true {
		annotations = expand.Texts(annotations, environment.Text)
	}
	edited["commonAnnotations"] = helm.Merge(asMap(edited["commonAnnotations"]), asMap(annotations))
	return edited
}

// components are those that an owner's settings add to a folder.
func (c *checkout) components(dir string, settings map[string]any) []any {
	return slice.Where(listAt(settings, "components"), func(component any) bool {
		return settings["ignoreMissingComponents"] != true || c.isDir(path.Join(dir, textAt(component)))
	})
}

// imageEntry reads NAME:TAG, or NAME=OTHER:TAG.
func imageEntry(text string) map[string]any {
	name, replacement, isRenamed := strings.Cut(text, "=")
	image := parseImage(cmp.Or(replacement, name))
	entry := map[string]any{"name": image.name, "newTag": image.tag, "digest": image.digest}
	if isRenamed {
		entry["name"], entry["newName"] = name, image.name
	}
	maps.DeleteFunc(entry, func(_ string, member any) bool { return member == "" })
	return entry
}

// imageText is the reverse of imageEntry. It keeps the form of the text that it replaces.
func imageText(entry any, replaced string) string {
	text := textAt(entry, "name")
	if other := textAt(entry, "newName"); other != "" || strings.Contains(replaced, "=") {
		text += "=" + cmp.Or(other, text)
	}
	return strings.TrimSuffix(strings.TrimSuffix(text+":"+textAt(entry, "newTag"), ":")+"@"+textAt(entry, "digest"), "@")
}

// skipsRendering is the comment that keeps Argo CD from reading a file.
var skipsRendering = []byte("+argocd:skip-file-rendering")

func (s *argoSource) plainRecipe(directory map[string]any) *recipe {
	if only := textAt(directory, "only"); only != "" {
		return &recipe{files: []string{only}}
	}
	matches := func(setting, name string) bool {
		pattern, err := glob.Compile(textAt(directory, setting))
		return err == nil && pattern.Match(strings.TrimPrefix(name, s.dir+"/"))
	}
	// An owner that cannot be read may have been recorded before its settings were.
	recurses := directory["recurse"] == true || s.isSketch && (s.isOwn || strings.Contains(s.source().Overrides, "recurse"))
	r := &recipe{also: append(s.overrideFiles(), s.dir+"/")}
	for _, name := range s.in.filesBelow(s.dir) {
		if !isManifest(name) && path.Ext(name) != ".jsonnet" || !recurses && path.Dir(name) != s.dir ||
			matches("exclude", name) || textAt(directory, "include") != "" && !matches("include", name) {
			continue
		}
		r.also = append(r.also, path.Dir(name)+"/")
		if content, _ := s.in.read(name); !bytes.Contains(content, skipsRendering) {
			r.files = append(r.files, name)
		}
	}
	return r
}
