package credential

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/text/plain"
)

// Hidden is shown in place of a value that is secret, and NotKept in place of free text that is left out.
const (
	Hidden  = "(hidden)"
	NotKept = "(text)"
)

// Replace returns a copy of a decoded JSON value, in which each text that is or holds a credential is what with makes of it.
func Replace(path string, value any, with func(text string) any) any {
	return replace(nameAt(path), value, with)
}

// In reports whether a decoded JSON value holds a credential.
func In(path string, value any) (found bool) {
	Replace(path, value, func(string) any { found = true; return nil })
	return found
}

func replace(name string, value any, with func(string) any) any {
	switch typed := value.(type) {
	case string:
		if signOf(name).fits(typed) || Redact(typed) != typed {
			return with(typed)
		}
	case map[string]any:
		object := make(map[string]any, len(typed))
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			childName := key
			if given, isNamed := typed["name"].(string); isNamed && key == "value" {
				childName = given
			}
			object[key] = replace(childName, typed[key], with)
		}
		return object
	case []any:
		list, flag := make([]any, len(typed)), ""
		for i, item := range typed {
			text, _ := item.(string)
			switch {
			case strings.HasPrefix(text, "-"):
				list[i], flag = replace("", item, with), text
			case flag != "" && !strings.ContainsAny(flag, "= "):
				list[i], flag = replace(flag, item, with), ""
			default:
				list[i] = replace(name, item, with)
			}
		}
		return list
	}
	return value
}

// nameAt is the last step of a path, or the name of the item that a value belongs to: DB_PASSWORD in env[DB_PASSWORD].value.
func nameAt(path string) string {
	if item, isValue := strings.CutSuffix(path, "].value"); isValue {
		path = item + "]"
	}
	if strings.HasSuffix(path, "]") {
		return strings.Trim(path[strings.LastIndex(path, "[")+1:], `"]`)
	}
	return path[strings.LastIndexAny(path, ".]")+1:]
}

var unescape = strings.NewReplacer(`\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\u0026`, "&", `\u003c`, "<", `\u003e`, ">")

// leftOut is a Hidden or a NotKept within a list or an object, where it stands without quotes.
var leftOut = regexp.MustCompile(`([:,\[])\((?:hidden|text)\)`)

// Conceal hides the credentials in a value that is written as JSON, and may have been shortened or concealed before.
func Conceal(path, encoded string) string {
	// Most values have nothing to hide, and need not be decoded.
	text := unescape.Replace(encoded)
	if signOf(nameAt(path)) == none && !hasHint(text) {
		return encoded
	}
	var value any
	valid := leftOut.ReplaceAllString(encoded, `$1"`+Hidden+`"`)
	decoder := json.NewDecoder(strings.NewReader(valid))
	if decoder.UseNumber(); decoder.Decode(&value) != nil || decoder.InputOffset() < int64(len(valid)) {
		value = strings.Trim(text, `"`)
	}
	if !In(path, value) {
		return encoded
	}
	return strings.ReplaceAll(plain.JSON(Replace(path, value, func(string) any { return Hidden })), `"`+Hidden+`"`, Hidden)
}

func hasHint(text string) bool {
	lower := lowerASCII(text)
	isIn := func(hint string) bool { return strings.Contains(lower, hint) }
	return slices.ContainsFunc(stems, isIn) || slices.ContainsFunc(shapes, func(s shape) bool { return slices.ContainsFunc(s.hints, isIn) })
}

// generated is a run of letters in both cases and digits, as a machine makes for a secret. A commit or a digest has only one case.
var generated = regexp.MustCompile(`[A-Za-z0-9+]{20,}`)

// WithoutGenerated hides what looks machine-made in a shown value. That may be a secret with neither a telling name nor a known shape.
func WithoutGenerated(shown string) string {
	return generated.ReplaceAllStringFunc(shown, func(run string) string {
		if strings.ContainsAny(run, "0123456789") && run != strings.ToLower(run) && run != strings.ToUpper(run) {
			return mask
		}
		return run
	})
}

var (
	// measure is a number, a boolean, a quantity, a percentage or a duration, quoted or not.
	measure = regexp.MustCompile(`^"?(?:true|false|null|-?\d{1,12}(?:\.\d{1,12})?(?:[numkMGTPE]i?|Ki|%|ms|s|h)?)"?$`)
	image   = regexp.MustCompile(`^"?(?:\.\.\.)?[\w][\w.:/@-]*"?$`)
)

// WithoutFreeText keeps of a shown value only what cannot be a secret that nobody recognised: numbers, booleans, quantities and images.
func WithoutFreeText(path, shown string) string {
	if shown == "" || shown == Hidden || measure.MatchString(shown) || nameAt(path) == "image" && image.MatchString(shown) {
		return shown
	}
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(shown), &members) != nil {
		return NotKept
	}
	var kept []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		name, _ := json.Marshal(key) // A text always encodes.
		kept = append(kept, string(name)+":"+WithoutFreeText(key, string(members[key])))
	}
	return "{" + strings.Join(kept, ",") + "}"
}
