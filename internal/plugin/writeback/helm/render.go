package helm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// Release is what templates know besides their values.
type Release struct {
	Name, Namespace        string
	KubeVersion            string
	APIVersions            []string
	SkipSchema             bool
	IsUpgrade, IncludeCRDs bool
}

// Object is one rendered manifest.
type Object struct {
	// Template is its file, as in shop/charts/cache/templates/service.yaml.
	Template string
	Document map[string]any
}

// Renderer renders a private copy of a chart. It is safe for concurrent use.
type Renderer struct {
	dir  string
	args []string
}

// NewRenderer copies a chart to a temporary folder, which Close removes.
func NewRenderer(chart Chart, release Release) (*Renderer, error) {
	dir, err := os.MkdirTemp("", "gitonly-chart-")
	if err != nil {
		return nil, err
	}
	// Values go through standard input, so that secret ones are never on disk.
	r := &Renderer{dir: dir, args: []string{"template", "--values=-", "--skip-tests", "--namespace=" + release.Namespace}}
	if release.KubeVersion != "" {
		r.args = append(r.args, "--kube-version="+release.KubeVersion)
	}
	for _, version := range release.APIVersions {
		r.args = append(r.args, "--api-versions="+version)
	}
	for flag, isSet := range map[string]bool{"--skip-schema-validation": release.SkipSchema, "--is-upgrade": release.IsUpgrade, "--include-crds": release.IncludeCRDs} {
		if isSet {
			r.args = append(r.args, flag)
		}
	}
	r.args = append(r.args, "--", release.Name, ".")
	if err := r.write(chart); err != nil {
		r.Close()
		return nil, fmt.Errorf("cannot copy the chart: %w", err)
	}
	return r, nil
}

func (r *Renderer) write(chart Chart) error {
	root, err := os.OpenRoot(r.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range chart {
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// Close removes the copy.
func (r *Renderer) Close() { _ = os.RemoveAll(r.dir) }

var (
	separator = regexp.MustCompile(`(?m)^---[ \t\r]*$`)
	source    = regexp.MustCompile(`(?m)^# Source: (.*?)\r?$`)
)

// Render runs helm template, which needs no cluster.
func (r *Renderer) Render(ctx context.Context, values map[string]any) ([]Object, error) {
	input, err := yaml.Marshal(values)
	if err != nil {
		return nil, err
	}
	output, err := run(ctx, r.dir, input, r.args...)
	if err != nil {
		return nil, err
	}
	var objects []Object
	var template string
	for _, text := range separator.Split(string(output), -1) {
		if found := source.FindStringSubmatch(text); found != nil {
			template = found[1]
		}
		var document map[string]any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return nil, fmt.Errorf("%s does not give YAML: %w", template, err)
		}
		documents := []any{yamledit.Normalize(document)}
		if kind, _ := document["kind"].(string); strings.HasSuffix(kind, "List") && document["items"] != nil {
			documents, _ = yamledit.Normalize(document["items"]).([]any)
		}
		for _, document := range documents {
			if members, _ := document.(map[string]any); members["kind"] != nil {
				objects = append(objects, Object{template, members})
			}
		}
	}
	return objects, nil
}
