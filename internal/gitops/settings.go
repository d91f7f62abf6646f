package gitops

import (
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/object/jsonview"
)

// inlineKeysBytes bounds what each owner's digest, and each recorded change, spends on naming values.
const inlineKeysBytes = 1024

// InlineKeys names an owner's inline Helm values and parameters, as exactly as fits in a record.
func InlineKeys(values *jsonview.Value, parameters []string) []string {
	for depth := 4; depth > 0; depth-- {
		if keys := appendKeys(slices.Clone(parameters), "", values, depth); len(strings.Join(keys, `","`)) <= inlineKeysBytes {
			return keys
		}
	}
	return []string{"*"}
}

var keyEscapes = strings.NewReplacer(`\`, `\\`, ".", `\.`, "[", `\[`)

func appendKeys(keys []string, prefix string, values *jsonview.Value, depth int) []string {
	if !values.IsObject() {
		return keys
	}
	members := values.Members()
	for i := range members {
		key := prefix + keyEscapes.Replace(members[i].Key)
		if value := members[i].Value(); value.IsObject() && depth > 1 {
			keys = appendKeys(keys, key+".", value, depth-1)
		} else {
			keys = append(keys, strings.Clone(key))
		}
	}
	return keys
}

// IsSet is false of a setting that is absent, empty or false.
func IsSet(setting *jsonview.Value) bool {
	return !slices.Contains([]string{"", "null", "false", `""`, "[]", "{}"}, setting.Raw())
}
