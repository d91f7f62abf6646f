package gitedit

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
)

func (d *Draft) substituteAsFlux(ctx context.Context, app App, objects []map[string]any) {
	if postBuild := valueAt(app.Manifest, "spec", "postBuild"); postBuild != nil {
		substitute := d.substitution(ctx, app.Owner.Namespace, postBuild)
		for _, object := range objects {
			replaceTexts(object, substitute)
		}
	}
}

var variable = regexp.MustCompile(`\$?\$\{(\w+)(?::?[=-]([^}]*))?\}`)

// substitution fills in a Kustomization's variables. It leaves as they are those that a Secret, or a ConfigMap that it cannot read, may set.
func (d *Draft) substitution(ctx context.Context, namespace string, postBuild any) func(string) string {
	values, isWhole := map[string]any{}, true
	for _, reference := range listAt(postBuild, "substituteFrom") {
		var live map[string]any
		if textAt(reference, "kind") == "ConfigMap" {
			live, _ = d.options.Cluster.Get(ctx, v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: namespace, Name: textAt(reference, "name")})
		}
		if maps.Copy(values, asMap(live["data"])); live == nil {
			values, isWhole = map[string]any{}, false
		}
	}
	maps.Copy(values, asMap(valueAt(postBuild, "substitute")))
	return func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(written string) string {
			parts := variable.FindStringSubmatch(written)
			if value := textAt(values, parts[1]); !strings.HasPrefix(written, "$$") && (value != "" || isWhole) {
				return cmp.Or(value, parts[2])
			}
			return written
		})
	}
}

// kustomizeAsFlux gives a folder, in memory, the kustomization that Flux builds: its own or a list of its files, with the owner's settings.
func (c *checkout) kustomizeAsFlux(dir string, spec map[string]any) (err error) {
	name, kustomization := c.kustomizationIn(dir), map[string]any{}
	if name == "" {
		name = path.Join(dir, "kustomization.yaml")
		kustomization["resources"], err = c.resourcesBelow(dir)
	} else if file, fault := c.parse(name); fault != nil {
		err = fault
	} else {
		maps.Copy(kustomization, asMap(valueAt(file.Documents(), 0)))
	}
	if err != nil {
		return err
	}
	for setting, key := range map[string]string{"targetNamespace": "namespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"} {
		if text := textAt(spec, setting); text != "" {
			kustomization[key] = text
		}
	}
	kustomization["images"] = slices.DeleteFunc(listAt(kustomization, "images"), func(own any) bool {
		return slices.ContainsFunc(listAt(spec, "images"), func(image any) bool { return textAt(image, "name") == textAt(own, "name") })
	})
	for _, list := range []string{"patches", "images", "components"} {
		kustomization[list] = slices.Concat(listAt(kustomization, list), listAt(spec, list))
	}
	c.pending[name], err = json.Marshal(kustomization)
	return err
}

func (c *checkout) resourcesBelow(dir string) (resources []any, err error) {
	err = c.walk(dir, func(name string, isDir bool) error {
		isOverlay := isDir && c.kustomizationIn(name) != ""
		if isOverlay || !isDir && slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) && !strings.HasPrefix(path.Base(name), ".") {
			resources = append(resources, "./"+strings.TrimPrefix(name, dir+"/"))
		}
		if isOverlay {
			return fs.SkipDir
		}
		return nil
	})
	return resources, err
}
