package argocdset

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// imaginedSuffix makes an item into the next one.
const imaginedSuffix = "-next"

// row is the parameters of one app.
type row struct {
	parameters             map[string]any
	items                  []Item
	isImagined, copiesItem bool
}

// scope is where a generator stands.
type scope struct {
	at yamledit.Location
	// isOverride is set for all but the first generator of a merge.
	isOverride bool
	// isImagined is set below an imagined row of a matrix.
	isImagined bool
}

func (in scope) then(steps ...any) scope {
	in.at = in.at.Then(steps...)
	return in
}

type generator struct {
	List *struct {
		Elements     []map[string]any
		ElementsYaml string
	}
	Clusters      *clusterGenerator
	Git           *gitGenerator
	Matrix, Merge *struct {
		Generators []map[string]any
		MergeKeys  []string
	}
	Selector *metav1.LabelSelector
}

func (s *set) run(written map[string]any, in scope) (rows []row, err error) {
	var g generator
	switch err = decode(written, &g); {
	case err != nil:
	case g.List != nil:
		rows, err = s.list(g.List.Elements, g.List.ElementsYaml, in.then("list"))
	case g.Clusters != nil:
		rows, err = s.clusters(g.Clusters, in.then("clusters"))
	case g.Git != nil:
		rows, err = s.git(g.Git, in.then("git"))
	case g.Matrix != nil && len(g.Matrix.Generators) == 2:
		rows, err = s.matrix(g.Matrix.Generators, in.then("matrix", "generators"))
	case g.Merge != nil && len(g.Merge.Generators) > 1:
		rows, err = s.merge(g.Merge.Generators, g.Merge.MergeKeys, in.then("merge", "generators"))
	default:
		err = fmt.Errorf("only Argo CD can run its generator %s", strings.Join(slices.Sorted(maps.Keys(written)), " with "))
	}
	if err != nil || g.Selector == nil {
		return rows, err
	}
	return slice.Where(rows, func(r row) bool {
		return r.isImagined || mayMatch(g.Selector, flatten(r.parameters), expand.HasUnknown(plain.JSON(r.parameters)))
	}), nil
}

func (s *set) list(elements []map[string]any, asYAML string, in scope) (rows []row, err error) {
	var computed []map[string]any
	if err := yaml.Unmarshal([]byte(asYAML), &computed); err != nil {
		return nil, fmt.Errorf("its elementsYaml: %w", err)
	}
	for i, element := range slices.Concat(elements, computed) {
		element, _ = yamledit.Normalize(element).(map[string]any)
		r := row{parameters: s.inSyntax(element)}
		if i < len(elements) {
			r.items = []Item{{Values: element, At: in.at.Then("elements", i), IsElement: true}}
		}
		rows = append(rows, r)
	}
	if len(rows) > 0 && !in.isOverride {
		rows = append(rows, row{parameters: next(rows[0].parameters), isImagined: true, copiesItem: true})
	}
	return rows, nil
}

// next changes every text of an item.
func next(item map[string]any) map[string]any {
	changed := map[string]any{}
	for key, value := range item {
		switch value := value.(type) {
		case map[string]any:
			changed[key] = next(value)
		case string:
			changed[key] = value + imaginedSuffix
		default:
			changed[key] = value
		}
	}
	return changed
}

// withValues adds a generator's values, which may use the parameters so far.
func (s *set) withValues(r row, values map[string]any, in scope) (row, error) {
	if len(values) == 0 {
		return r, nil
	}
	filled, err := s.fillAll(values, r.parameters)
	r.parameters = helm.Merge(r.parameters, s.inSyntax(map[string]any{"values": filled}))
	r.items = append(slices.Clip(r.items), Item{Values: values, At: in.at.Then("values")})
	return r, err
}

func (s *set) matrix(generators []map[string]any, in scope) (rows []row, err error) {
	first, err := s.run(generators[0], in.then(0))
	for _, a := range first {
		below := in.then(1)
		below.isImagined = in.isImagined || a.isImagined
		second, fault := s.runWith(generators[1], a.parameters, below)
		if fault != nil && !a.isImagined {
			return nil, fault
		}
		for _, b := range second {
			rows = append(rows, row{helm.Merge(b.parameters, a.parameters), slices.Concat(a.items, b.items), a.isImagined || b.isImagined, a.copiesItem || b.copiesItem})
		}
	}
	return rows, err
}

// runWith fills a generator in first. Its own values stay as they are, since they may use the parameters that it makes.
func (s *set) runWith(written, parameters map[string]any, in scope) ([]row, error) {
	own := map[string]any{}
	for kind := range written {
		if values, has := (yamledit.Location{kind, "values"}).In(written); has {
			own, written = helm.With(own, yamledit.Location{kind, "values"}, values), helm.With(written, yamledit.Location{kind, "values"}, nil)
		}
	}
	filled, err := s.fillAll(written, parameters)
	if err != nil {
		return nil, err
	}
	own, _ = expand.Texts(own, func(text string) string {
		if filled, err := s.fill(text, parameters); err == nil && !strings.Contains(filled, "<no value>") {
			return filled
		}
		return text
	}).(map[string]any)
	return s.run(helm.Merge(filled, own), in)
}

func (s *set) merge(generators []map[string]any, keys []string, in scope) ([]row, error) {
	keyOf := func(r row) (key []any) {
		for _, name := range keys {
			key = append(key, r.parameters[name])
		}
		return key
	}
	rows, err := s.run(generators[0], in.then(0))
	in.isOverride = true
	for i := 1; i < len(generators) && err == nil; i++ {
		var overrides []row
		overrides, err = s.run(generators[i], in.then(i))
		for j, base := range rows {
			if at := slices.IndexFunc(overrides, func(r row) bool { return reflect.DeepEqual(keyOf(r), keyOf(base)) }); at >= 0 {
				rows[j] = row{helm.Merge(base.parameters, overrides[at].parameters), slices.Concat(overrides[at].items, base.items), base.isImagined, base.copiesItem}
			}
		}
	}
	return rows, err
}
