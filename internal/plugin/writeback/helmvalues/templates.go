package helmvalues

import (
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/slice"
)

// templates are read as text, for hints. Nothing here needs to be exact: the render decides.
type templates struct {
	// files are by their path below the top chart, in which a subchart has the key of its values.
	files   map[string]string
	defines map[string]string
	// subcharts are the keys of the top chart's.
	subcharts []string
}

var (
	definePattern  = regexp.MustCompile(`\{\{-?\s*define\s+"([^"]+)"`)
	includePattern = regexp.MustCompile(`(?:include|template)\s+"([^"]+)"`)
	valuePattern   = regexp.MustCompile(`\.Values((?:\.\w+)+)|index \$?\.Values((?:\.\w+)*(?: "[^"]+")+)`)
	memberPattern  = regexp.MustCompile(`\.([a-z]\w*)`)
)

func readTemplates(chart helm.Chart) *templates {
	t := &templates{files: map[string]string{}, defines: map[string]string{}, subcharts: slices.Collect(maps.Keys(chart.Subcharts()))}
	t.add(chart, "")
	return t
}

func (t *templates) add(chart helm.Chart, prefix string) {
	subcharts := chart.Subcharts()
	for _, key := range slices.Sorted(maps.Keys(subcharts)) {
		t.add(subcharts[key], prefix+"charts/"+key+"/")
	}
	for _, name := range slices.Sorted(maps.Keys(chart)) {
		if !strings.HasPrefix(name, "templates/") {
			continue
		}
		content := string(chart[name])
		t.files[prefix+name] = content
		starts := definePattern.FindAllStringSubmatchIndex(content, -1)
		for i, start := range starts {
			end := len(content)
			if i+1 < len(starts) {
				end = starts[i+1][0]
			}
			t.defines[content[start[2]:start[3]]] = content[start[1]:end]
		}
	}
}

// withIncludes is a text, followed by all that it includes.
func (t *templates) withIncludes(text string) []string {
	texts, seen := []string{text}, map[string]bool{}
	for i := 0; i < len(texts); i++ {
		for _, match := range includePattern.FindAllStringSubmatch(texts[i], -1) {
			if !seen[match[1]] {
				texts, seen[match[1]] = append(texts, t.defines[match[1]]), true
			}
		}
	}
	return texts
}

// usage is how the template of one object uses values.
type usage struct {
	*templates
	// scope leads to the values of the subchart that the template is in.
	scope []string
	texts []string
	// values has the keys that are used anywhere in it.
	values map[string]bool
}

// usageOf takes a template as Helm names it. With none, it covers all of the top chart's.
func (t *templates) usageOf(template string) *usage {
	u := &usage{templates: t, values: map[string]bool{}}
	_, name, _ := strings.Cut(template, "/")
	for parts := strings.Split(name, "/"); len(parts) > 2 && parts[0] == "charts"; parts = parts[2:] {
		u.scope = append(u.scope, parts[1])
	}
	u.texts = t.withIncludes(t.files[name])
	for file, content := range t.files {
		if template == "" && path.Dir(file) == "templates" {
			u.texts = append(u.texts, content)
		}
	}
	for _, text := range u.texts {
		for _, key := range u.keysIn(text) {
			u.values[key] = true
		}
	}
	return u
}

func (u *usage) keysIn(text string) []string {
	var keys []string
	for _, match := range valuePattern.FindAllStringSubmatch(text, -1) {
		key := match[1] + strings.NewReplacer(` "`, ".", `"`, "").Replace(match[2])
		if !strings.HasPrefix(key, ".global.") {
			key = strings.Join(u.scope, ".") + key
		}
		keys = append(keys, strings.TrimPrefix(key, "."))
	}
	return slice.SortedSet(keys)
}

// nearby is what a template uses where it writes a field. The fewer they are, the more each weighs, up to 1.
type nearby struct {
	values map[string]float64
	// members are names used on something other than .Values, as inside "with".
	members map[string]float64
}

// near looks at the lines that write a field, a flag or an env var, at those indented below, and at the conditions above.
func (u *usage) near(name string) nearby {
	found := nearby{map[string]float64{}, map[string]float64{}}
	writes := regexp.MustCompile(`(?:^|[\s"'-])` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `["']?(?:[:= ]|\s*$)`)
	for _, text := range u.texts {
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			if name == "" || !strings.Contains(line, name) || !writes.MatchString(line) {
				continue
			}
			block := strings.Join(u.withIncludes(strings.Join(blockAround(lines, i), "\n")), "\n")
			keys := u.keysIn(block)
			weight := 1 / math.Sqrt(math.Sqrt(float64(max(len(keys), 1))))
			for _, key := range keys {
				found.values[key] = max(found.values[key], weight)
			}
			for _, match := range memberPattern.FindAllStringSubmatch(valuePattern.ReplaceAllString(block, ""), -1) {
				found.members[match[1]] = max(found.members[match[1]], weight)
			}
		}
	}
	return found
}

var opensBlock = regexp.MustCompile(`^\s*\{\{-?\s*(?:if|with|range|else|\$\w+\s*:?=)`)

func blockAround(lines []string, at int) []string {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	isAction := func(line string) bool {
		return strings.HasPrefix(strings.TrimSpace(line), "{{") || strings.TrimSpace(line) == ""
	}
	isItem := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "- ") }
	first, end := at, at+1
	for first > 0 && opensBlock.MatchString(lines[first-1]) {
		first--
	}
	for ; end < len(lines); end++ {
		line := lines[end]
		isBelow := indent(line) > indent(lines[at]) || indent(line) == indent(lines[at]) && isItem(line) && !isItem(lines[at])
		if !isAction(line) && !isBelow {
			break
		}
	}
	// The conditions at the end are those of the next field.
	for end > at+1 && opensBlock.MatchString(lines[end-1]) && !strings.Contains(lines[end-1], " end ") {
		end--
	}
	return lines[first:end]
}
