package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
)

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	top, _ := filepath.Glob(filepath.Join(cluster.Root(t), "*.md"))
	manual, _ := filepath.Glob(filepath.Join(cluster.Root(t), "docs", "*.md"))
	nested, _ := filepath.Glob(filepath.Join(cluster.Root(t), "docs", "*", "*.md"))
	for _, page := range slices.Concat(top, manual, nested) {
		content, err := os.ReadFile(page)
		cluster.Must(t, err)
		for _, match := range link.FindAllStringSubmatch(string(content), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s has a dead link: %s", filepath.Base(page), match[0])
			}
		}
	}
}

func anchorsOf(t *testing.T, page string) (anchors []string) {
	t.Helper()
	content, err := os.ReadFile(page)
	cluster.Must(t, err)
	for _, match := range heading.FindAllStringSubmatch(string(content), -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}
