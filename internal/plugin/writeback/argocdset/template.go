package argocdset

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

var (
	action       = regexp.MustCompile(`(?s)\{\{-?\s*(.*?)\s*-?\}\}`)
	unfitForName = regexp.MustCompile(`[^-a-z0-9.]`)
)

func normalize(name string) string {
	return strings.Trim(unfitForName.ReplaceAllString(strings.ToLower(name), "-"), "-.")
}

// functions lack Argo CD's slugify, so a template that uses it cannot be run.
var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	maps.DeleteFunc(all, func(name string, _ any) bool { return name == "env" || name == "expandenv" || name == "getHostByName" })
	all["normalize"] = normalize
	all["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	all["fromYaml"] = func(text string) (members map[string]any, err error) {
		err = yaml.Unmarshal([]byte(text), &members)
		return members, err
	}
	all["fromYamlArray"] = func(text string) (items []any, err error) {
		err = yaml.Unmarshal([]byte(text), &items)
		return items, err
	}
	return all
})

func (s *set) fill(text string, parameters map[string]any) (string, error) {
	switch {
	case !strings.Contains(text, "{{"):
		return text, nil
	case !s.spec.GoTemplate:
		return action.ReplaceAllStringFunc(text, func(written string) string {
			if value, isText := parameters[action.FindStringSubmatch(written)[1]].(string); isText {
				return value
			}
			return written
		}), nil
	}
	if s.templates[text] == nil {
		parsed, err := template.New("").Funcs(functions()).Parse(text)
		if err != nil {
			return "", err
		}
		if slices.Contains(s.spec.GoTemplateOptions, "missingkey=error") {
			parsed.Option("missingkey=error")
		} else if slices.Contains(s.spec.GoTemplateOptions, "missingkey=zero") {
			parsed.Option("missingkey=zero")
		}
		s.templates[text] = parsed
	}
	var filled strings.Builder
	err := s.templates[text].Execute(&filled, parameters)
	return filled.String(), err
}

func (s *set) fillAll(members, parameters map[string]any) (filled map[string]any, fault error) {
	filled, _ = expand.Texts(members, func(text string) string {
		text, err := s.fill(text, parameters)
		fault = cmp.Or(fault, err)
		return text
	}).(map[string]any)
	return filled, fault
}

// inSyntax gives parameters the shape that the set's templates take: nested for Go's, and else flat texts.
func (s *set) inSyntax(nested map[string]any) map[string]any {
	nested, _ = withFloats(nested).(map[string]any)
	if s.spec.GoTemplate {
		return nested
	}
	parameters := map[string]any{}
	for key, text := range flatten(nested) {
		parameters[key] = text
	}
	return parameters
}

// withFloats has the numbers as Argo CD decodes them. A template prints a million as 1e+06.
func withFloats(value any) any {
	switch value := value.(type) {
	case int64:
		return float64(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withFloats(item)
		}
		return items
	case map[string]any:
		members := make(map[string]any, len(value))
		for key, member := range value {
			members[key] = withFloats(member)
		}
		return members
	default:
		return value
	}
}

func flatten(nested map[string]any) map[string]string {
	flat := map[string]string{}
	var add func(key string, value any)
	add = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, member := range value {
				add(key+"."+name, member)
			}
		case []any:
			for i, item := range value {
				add(key+"."+strconv.Itoa(i), item)
			}
		default:
			flat[key[1:]] = fmt.Sprint(value)
		}
	}
	add("", nested)
	return flat
}

// Reference is how the set's templates write a parameter.
func (a App) Reference(name string) string {
	if a.set.spec.GoTemplate {
		return "{{ ." + name + " }}"
	}
	return "{{" + name + "}}"
}

// Condition is a pipeline of a Go template that is true only of this app: all that makes up its name is as it is here.
// It is empty under the older templates, which have no conditions.
func (a App) Condition() string {
	name, _ := yamledit.Location{"metadata", "name"}.In(a.set.spec.Template)
	var tests []string
	for _, match := range action.FindAllStringSubmatch(fmt.Sprint(name), -1) {
		value, err := a.set.fill(match[0], a.parameters)
		if err != nil || !a.set.spec.GoTemplate {
			return ""
		}
		if strings.Contains(match[1], " ") {
			match[1] = "(" + match[1] + ")"
		}
		tests = append(tests, fmt.Sprintf("eq %s %q", match[1], value))
	}
	if len(tests) > 1 {
		return "and (" + strings.Join(tests, ") (") + ")"
	}
	return cmp.Or(tests...)
}
