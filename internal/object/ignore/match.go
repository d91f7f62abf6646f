package ignore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/evallimit"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Write is what the rules are tried on.
type Write struct {
	Old, New *fields.Object
	Changes  []fields.Change
	// Manager is the field manager that the changed fields will belong to.
	Manager string
	// TrustManager is set for writers who are not people, and so gain nothing by choosing their manager.
	TrustManager bool
}

// Result tells, for each change, the origin of the rule that ignores it, or the empty string.
type Result struct {
	Origins []string
	// Faults are rules that could not be read or run. They ignore nothing.
	Faults []error
}

// Match tries the rules on a write.
func Match(ctx context.Context, rules []Rule, write Write) Result {
	result := Result{Origins: make([]string, len(write.Changes))}
	undecided := false
	for _, rule := range rules {
		undecided = result.matchByName(rule, write) || undecided
	}
	if undecided && slices.Contains(result.Origins, "") {
		result.matchByRemoval(ctx, rules, write)
	}
	return result
}

func (r *Result) fault(rule Rule, err error) {
	r.Faults = append(r.Faults, fmt.Errorf("%s: %w", rule.Origin, err))
}

// matchByName settles the usual cases without decoding the objects, and reports whether others remain.
func (r *Result) matchByName(rule Rule, write Write) (undecided bool) {
	for _, text := range rule.Pointers {
		pointer, err := parsePointer(text)
		if err != nil {
			r.fault(rule, err)
			continue
		}
		for i, change := range write.Changes {
			reach := pointer.reach(change.Path)
			if reach == covers {
				r.Origins[i] = rule.Origin
			}
			undecided = undecided || reach == mayCover && len(change.Path) > 0
		}
	}
	for i, change := range write.Changes {
		if write.ignoredByManager(rule.Managers, change) {
			r.Origins[i] = rule.Origin
		}
	}
	return undecided || len(rule.JQ) > 0 && write.New.Value != nil
}

// ignoredByManager follows Argo CD, which hides a differing value if a trusted manager has it after
// the write. Anyone can claim a manager's name, so for a person it must have had the field before too,
// unless the rule trusts one of kubectl's own.
func (w Write) ignoredByManager(trusted []string, change fields.Change) bool {
	if change.New == nil || !slices.Contains(trusted, w.Manager) {
		return false
	}
	return w.TrustManager || strings.HasPrefix(w.Manager, "kubectl") ||
		slices.ContainsFunc(w.Old.Managers(), func(manager fields.Manager) bool {
			return slices.Contains(trusted, manager.Name) && manager.Owns(change.Path)
		})
}

func (r *Result) matchByRemoval(ctx context.Context, rules []Rule, write Write) {
	ctx, stop := evallimit.Evaluation(ctx, jqTimeout)
	defer stop()

	var docs [2]map[string]any
	for i, object := range []*fields.Object{write.Old, write.New} {
		// Plain floats, as in Argo CD: gojq does not take the int64 of unstructured objects.
		if json.Unmarshal([]byte(object.Raw()), &docs[i]) != nil {
			return
		}
	}
	for _, rule := range rules {
		for _, text := range rule.Pointers {
			if pointer, err := parsePointer(text); err == nil && len(pointer) > 0 {
				docs[0], _ = pointer.without(docs[0]).(map[string]any)
				docs[1], _ = pointer.without(docs[1]).(map[string]any)
			}
		}
		for _, expression := range rule.JQ {
			old, err := deleteByJQ(ctx, expression, docs[0])
			next := docs[1]
			if err == nil {
				next, err = deleteByJQ(ctx, expression, docs[1])
			}
			if err != nil {
				r.fault(rule, err)
				continue
			}
			docs = [2]map[string]any{old, next}
		}
		for _, i := range vanished(write, docs) {
			if r.Origins[i] == "" {
				r.Origins[i] = rule.Origin
			}
		}
	}
}

// vanished lists the changes that no longer show between the two reduced objects.
func vanished(write Write, reduced [2]map[string]any) []int {
	old, oldErr := fields.ObjectFrom(reduced[0])
	next, nextErr := fields.ObjectFrom(reduced[1])
	if oldErr != nil || nextErr != nil {
		return nil
	}
	changed := make(map[string]bool, len(write.Changes))
	for _, change := range write.Changes {
		changed[change.Path.ID()] = true
	}
	// What remains spoils the change at or above it. If there is none, a removal by position took
	// different items from the two lists, and that spoils every change in the list.
	spoiled := map[string]bool{}
	for _, remaining := range fields.Diff(old, next) {
		if onlyShellRemains(remaining, write) {
			continue
		}
		path := remaining.Path
		if !hasPrefixIn(path, changed) {
			if item := slices.IndexFunc(path, func(step fields.Step) bool { return step.Key != "" }); item >= 0 {
				path = path[:item]
			}
			spoiled[path.ID()] = true
		}
		for depth := range path {
			if id := path[:depth+1].ID(); changed[id] {
				spoiled[id] = true
			}
		}
	}
	var gone []int
	for i, change := range write.Changes {
		if !hasPrefixIn(change.Path, spoiled) {
			gone = append(gone, i)
		}
	}
	return gone
}

func hasPrefixIn(path fields.Path, ids map[string]bool) bool {
	for depth := range path {
		if ids[path[:depth+1].ID()] {
			return true
		}
	}
	return false
}

// onlyShellRemains reports whether a subtree was added or removed, and the rules took all that was in it.
func onlyShellRemains(remaining fields.Change, write Write) bool {
	emptied := func(reduced *jsonview.Value, whole *fields.Object) bool {
		return reduced == nil || hollow(reduced) && !hollow(whole.At(remaining.Path))
	}
	return emptied(remaining.Old, write.Old) && emptied(remaining.New, write.New)
}

func hollow(value *jsonview.Value) bool {
	for item := range value.Items() {
		if !hollow(item) {
			return false
		}
	}
	return value.IsObject() || value.IsList()
}
