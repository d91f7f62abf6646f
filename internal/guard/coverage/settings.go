package coverage

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/text/plain"
)

const longestSetting = 2000

// flatten gives each setting that is not empty by its path in the chart's values. Policies and URLs appear only as digests.
func flatten(settings *config.Config) map[string]string {
	shown := *settings
	shown.APIVersion, shown.Kind, shown.Policies, shown.Notifications = "", "", nil, nil
	flat := map[string]string{}
	for name, source := range settings.Policies {
		flat["policies."+name] = digest(source)
	}
	for _, receiver := range settings.Notifications {
		if receiver.URL != "" {
			receiver.URL = digest(receiver.URL)
		}
		addLeaves(flat, "notifications."+receiver.Name+".", asTree(receiver))
	}
	addLeaves(flat, "", asTree(shown))
	return flat
}

func asTree(settings any) (tree map[string]any) {
	// What was read from YAML can be written as YAML, and read again.
	encoded, _ := yaml.Marshal(settings)
	_ = yaml.Unmarshal(encoded, &tree)
	return tree
}

func addLeaves(flat map[string]string, prefix string, tree map[string]any) {
	for key, value := range tree {
		if branch, isBranch := value.(map[string]any); isBranch {
			addLeaves(flat, prefix+key+".", branch)
			continue
		}
		text, isText := value.(string)
		if !isText {
			encoded, _ := json.Marshal(value) // Settings have no values that JSON lacks.
			text = string(encoded)
		}
		if len(text) > longestSetting {
			text = plain.Shorten(text, longestSetting) + " " + digest(text)
		}
		if !slices.Contains([]string{"", "[]", "null", "false"}, text) {
			flat[prefix+key] = text
		}
	}
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256:" + hex.EncodeToString(sum[:6])
}

// changedKeys are those whose values differ, in order.
func changedKeys(before, after map[string]string) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return before[key] == after[key] })
}

// describeChange says what differs between two flattened settings.
func describeChange(before, after map[string]string) (reason string, fields []v1alpha1.Field) {
	paths := changedKeys(before, after)
	for _, path := range paths {
		fields = append(fields, v1alpha1.Field{Path: path, Class: v1alpha1.ClassDeclared, From: before[path], To: after[path]})
	}
	return plain.Shorten("the guard's settings changed: "+strings.Join(paths, ", "), 500), fields
}
