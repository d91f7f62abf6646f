// Package ignore tells which changes an ignore rule covers. It follows Argo CD: each rule removes
// fields from both versions of the object, and a change is ignored if it is gone afterwards.
package ignore

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gobwas/glob"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Rule names ignored fields of one object.
type Rule struct {
	// Origin tells people where the rule is written.
	Origin string
	// Pointers are JSON pointers, without wildcards. The empty one is the whole object.
	Pointers []string
	JQ       []string
	Managers []string
}

// Everything is the rule for an object that the engine leaves alone.
func Everything(origin string) Rule { return Rule{Origin: origin, Pointers: []string{""}} }

// Spec is an entry of Argo CD's ignoreDifferences.
type Spec struct {
	Group                 string   `json:"group"`
	Kind                  string   `json:"kind"`
	Name                  string   `json:"name"`
	Namespace             string   `json:"namespace"`
	JSONPointers          []string `json:"jsonPointers"`
	JQPathExpressions     []string `json:"jqPathExpressions"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers"`
}

// Selects reports whether the entry applies to an object. An empty group is the core group.
func (s Spec) Selects(object v1alpha1.ObjectRef) bool {
	return (s.Name == "" || s.Name == object.Name) && (s.Namespace == "" || s.Namespace == object.Namespace) &&
		Glob(s.Kind, object.Kind) && Glob(s.Group, object.Group)
}

// Rule is the entry without its selector.
func (s Spec) Rule(origin string) Rule {
	rule := Rule{Origin: origin, JQ: s.JQPathExpressions, Managers: s.ManagedFieldsManagers}
	for _, pointer := range s.JSONPointers {
		if pointer != "" { // Argo CD cannot remove the root, so it skips this one.
			rule.Pointers = append(rule.Pointers, pointer)
		}
	}
	return rule
}

// Glob matches as Argo CD does. A malformed pattern matches nothing.
func Glob(pattern, text string) bool {
	if !strings.ContainsAny(pattern, `*?[]{}\`) {
		return pattern == text
	}
	if pattern == "*" {
		return true
	}
	compiled, err := glob.Compile(pattern)
	return err == nil && compiled.Match(text)
}

// FromAnnotation reads gitonly.dev/ignore-fields: JSON pointers as a JSON list, or set apart by commas or white space.
func FromAnnotation(text string) Rule {
	rule := Rule{Origin: "annotation " + v1alpha1.AnnotationIgnoreFields}
	var pointers []string
	if json.Unmarshal([]byte(text), &pointers) != nil {
		pointers = strings.Fields(strings.ReplaceAll(text, ",", " "))
	}
	rule.Pointers = Spec{JSONPointers: pointers}.Rule("").Pointers
	return rule
}

// CheckPointer says what is wrong with a JSON pointer.
func CheckPointer(pointer string) error {
	if !strings.HasPrefix(pointer, "/") {
		return fmt.Errorf("%q is not a JSON pointer such as /spec/replicas", plain.Shorten(pointer, 80))
	}
	return nil
}
