package gitedit

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/types"

	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/slice"
)

// survey is what a quick reading of a whole checkout finds.
type survey struct {
	// owners are the texts of the files that may declare an owner.
	owners map[string][]byte
	// topOverlays are the folders with a kustomization that is no component, and that no other one builds on.
	topOverlays []string
}

var declaresOwner = sync.OnceValue(func() func(content []byte) bool {
	var groups, kinds []string
	for _, kind := range engines.OwnerKinds {
		groups, kinds = append(groups, regexp.QuoteMeta(kind.Group)), append(kinds, kind.Kind)
	}
	hasGroup := regexp.MustCompile(`apiVersion"?:\s*["']?(?:` + strings.Join(groups, "|") + `)/`)
	hasKind := regexp.MustCompile(`kind"?:\s*["']?(?:` + strings.Join(kinds, "|") + `)\b`)
	return func(content []byte) bool { return hasGroup.Match(content) && hasKind.Match(content) }
})

func (c *checkout) surveyed() *survey {
	if c.survey != nil {
		return c.survey
	}
	c.survey = &survey{owners: map[string][]byte{}}
	isBase := map[string]bool{}
	for _, name := range c.filesBelow(".") {
		if isKustomization(name) && !isHidden(name) {
			document := c.document(name)
			for _, reference := range references(document) {
				isBase[path.Join(path.Dir(name), reference)] = true
			}
			if document != nil && textAt(document, "kind") != types.ComponentKind {
				c.survey.topOverlays = append(c.survey.topOverlays, path.Dir(name))
			}
		} else if isManifest(name) {
			if content, _ := c.read(name); declaresOwner()(content) {
				c.survey.owners[name] = content
			}
		}
	}
	c.survey.topOverlays = slice.Without(c.survey.topOverlays, func(dir string) bool { return isBase[dir] })
	return c.survey
}

// filesWith are the manifests whose text has some words.
func (c *checkout) filesWith(words ...string) []string {
	return slice.Where(c.filesBelow("."), func(name string) bool {
		if !isManifest(name) || isHidden(name) {
			return false
		}
		content, _ := c.read(name)
		return !slices.ContainsFunc(words, func(word string) bool { return !bytes.Contains(content, []byte(word)) })
	})
}

// chartOfTemplate is the folder of the chart that a file is a template of, or empty.
func (c *checkout) chartOfTemplate(name string) string {
	dir, _, isTemplate := strings.Cut("/"+name, "/templates/")
	if dir = path.Join(".", dir); isTemplate && c.exists(path.Join(dir, "Chart.yaml")) {
		return dir
	}
	return ""
}
