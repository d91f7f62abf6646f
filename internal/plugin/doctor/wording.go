package doctor

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/text/plain"
)

// about makes a finding whose message goes on from the object's name.
func about(object v1alpha1.ObjectRef, fix Fix, format string, args ...any) Finding {
	return Finding{Object: &object, Message: object.String() + " " + fmt.Sprintf(format, args...), Fix: fix}
}

// inGit says where a managed object is changed.
func inGit(management *ownership.Management) string {
	if len(management.Sources) == 0 {
		return "in the source of " + management.Owner.String()
	}
	return "in Git (" + management.Sources[0].String() + ")"
}

// change is the fix that a merge patch makes to an owner. One that is itself managed must be changed at its source.
func (o owner) change(what, patch string) Fix {
	if o.generator != nil {
		return Fix{Advice: fmt.Sprintf("%s, %s.", what, inGit(o.generator))}
	}
	return Fix{Advice: what + ".", Command: kubectl(o.ref.Namespace, "patch", o.ref.TypeAndName(), "--type=merge", "-p", patch)}
}

// values are the chart's, by their dotted names.
type values map[string]any

// add appends to a list, which starts as the one that is set today.
func (v values) add(name string, today []string, entry string) {
	list, started := v[name].([]string)
	if !started {
		list = slices.Clone(today)
	}
	if !slices.Contains(list, entry) {
		list = append(list, entry)
	}
	v[name] = list
}

func (v values) yaml() string {
	if len(v) == 0 {
		return ""
	}
	tree := map[string]any{}
	for name, value := range v {
		section, key, nested := strings.Cut(name, ".")
		if !nested {
			tree[name] = value
			continue
		}
		if tree[section] == nil {
			tree[section] = map[string]any{}
		}
		tree[section].(map[string]any)[key] = value
	}
	text, _ := yaml.Marshal(tree) // Texts and lists of them always encode.
	return string(text)
}

// some names the first few.
func some(names []string) string { return plain.Some(names, 5) }

// kubectl writes a command to paste. Its namespace may be empty.
var kubectl = session.Kubectl
