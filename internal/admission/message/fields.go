package message

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

const (
	longestValue = 80
	longestPath  = 300
)

// alterations are the classes that make an object differ from Git, gravest first.
var alterations = []policy.Rule{"mark", "declared", "added", "note"}

// Show makes a change safe and short enough for any message, log or policy.
func Show(object v1alpha1.ObjectRef, change fields.Change) policy.Change {
	path := change.Path.String()
	from, to := concealed(object, path, change)
	return policy.Change{
		Path: plain.Shorten(path, longestPath), From: strings.Clone(plain.Shorten(from, longestValue)), To: strings.Clone(plain.Shorten(to, longestValue)),
	}
}

// concealed gives whole values, since a cut could hide what gives a credential away.
func concealed(object v1alpha1.ObjectRef, path string, change fields.Change) (from, to string) {
	conceal := func(raw string) string {
		if raw != "" && engines.IsSecretField(object, change.Path) {
			return credential.Hidden
		}
		return credential.Conceal(path, raw)
	}
	return conceal(change.Old.Raw()), conceal(change.New.Raw())
}

// contrasted shows where two values differ, if their starts do not. Policies get the starts, so that they can match a prefix.
func (c Case) contrasted(shown policy.Change, change fields.Change) (from, to string) {
	if shown.From == credential.Hidden || shown.From == "" || shown.To == "" || shown.From != shown.To && max(len(shown.From), len(shown.To)) < longestValue-utf8.UTFMax {
		return shown.From, shown.To
	}
	if from, to = concealed(c.Object, change.Path.String(), change); from == to {
		return shown.From, "(the same, with another credential)"
	}
	if shortFrom, shortTo, areLists := contrastLists(from, to); areLists {
		return shortFrom, shortTo
	}
	from, to = plain.Contrast(from, to, longestValue)
	return strings.Clone(from), strings.Clone(to)
}

// Fields are the changes that the rules are about, gravest first.
func (c Case) Fields(rules []policy.Rule) []v1alpha1.Field {
	var found []v1alpha1.Field
	for _, class := range alterations {
		if !slices.Contains(rules, class) {
			continue
		}
		// The policy's input has each class's changes in the same order.
		shown := c.changes(class)
		for _, change := range c.Changes {
			if change.Class == v1alpha1.Class(class) {
				field := v1alpha1.Field{Path: shown[0].Path, Class: change.Class}
				field.From, field.To = c.contrasted(shown[0], change.Change)
				if change.WasGits && c.Decision.Verdict == v1alpha1.VerdictAllowed && shown[0].From == change.Old.Raw() {
					field.GitValue = shown[0].From
				}
				found, shown = append(found, field), shown[1:]
			}
		}
	}
	return found
}

// FieldsOnRecord are the changes that a record of the decision should name.
func (c Case) FieldsOnRecord() []v1alpha1.Field {
	if found := c.Fields(c.Rules()); len(found) > 0 {
		return found
	}
	return c.Fields(alterations)
}

func (c Case) changes(class policy.Rule) []policy.Change {
	return *c.Facts.Changes.Of(string(class))
}

func listFields(changed []v1alpha1.Field) []string {
	const most = 3
	var lines []string
	for _, field := range changed[:min(len(changed), most)] {
		switch {
		case field.Path == "":
			lines = append(lines, "  deleting it")
		case field.From == "" && field.To == "":
			lines = append(lines, "  "+field.Path+": wiped or rewritten")
		default:
			// The API server and CI systems log what a client is told.
			lines = append(lines, "  "+field.Path+": "+credential.WithoutGenerated(cmp.Or(field.From, "(none)")+" -> "+cmp.Or(field.To, "(none)")))
		}
	}
	if len(changed) > most {
		lines = append(lines, fmt.Sprintf("  and %d more", len(changed)-most))
	}
	return lines
}
