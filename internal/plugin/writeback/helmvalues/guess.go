package helmvalues

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/slice"
)

// guess is a set of values to render. key names the one that was changed.
type guess struct {
	key    string
	values map[string]any
}

// slot is a place among the values: one that is set, or one that only the templates mention.
type slot struct {
	at      yamledit.Location
	current any
	// key is its keys with dots between them, as a template writes them. name is the last of those.
	key, name string
	// own are the words of the last key that has any, and outer those of the keys before.
	own, outer []string
	// isOff is set below a map that has "enabled: false".
	isOff bool
	// isUnlisted is set if it is only a guess that the chart has this value at all.
	isUnlisted bool
}

func newSlot(at yamledit.Location, current any) slot {
	var keys []string
	for _, step := range at {
		if key, ok := step.(string); ok {
			keys = append(keys, key)
		}
	}
	s := slot{at: at, current: current, key: strings.Join(keys, "."), name: keys[len(keys)-1]}
	for ; len(keys) > 0 && len(s.own) == 0; keys = keys[:len(keys)-1] {
		s.own = words(keys[len(keys)-1])
	}
	s.outer = words(keys...)
	return s
}

type candidate struct {
	slot
	value any
	score float64
}

// guesses lists the values worth rendering for a difference, the likeliest first.
func (s *Search) guesses(from state, d difference) []guess {
	effective := helm.Merge(s.defaults, from.values)
	used := s.templates.usageOf(d.template)
	slots := slotsOf(effective, used)

	var candidates []candidate
	if len(d.keys) == 0 {
		candidates = wholeObjectCandidates(d, slots, used)
	}
	context := words(slices.Concat(d.keys, used.scope, []string{d.object.Kind, d.object.Name, path.Dir(d.template), path.Base(d.template)})...)
	if slices.Contains(d.keys, "template") {
		context = append(context, "pod")
	}
	for _, v := range viewsOf(from.objects[d.object].Document, s.wanted[d.object].Document, "", d.keys) {
		v.change = newTextChange(text(v.have), text(v.want))
		r := ranking{usage: used, near: used.near(v.name), name: words(v.name), context: context}
		if v.name == "containers" {
			r.name = append(r.name, "sidecar")
		}
		for _, slot := range slices.Concat(slots, r.unlistedSlots(slots)) {
			hint, relevance := r.hint(slot), r.relevance(slot)
			if v.isPartOfNew {
				relevance -= 2
			}
			for _, form := range v.forms(slot.name, slot.current) {
				if hint == 0 && form.fit <= 0 {
					continue
				}
				// Adding to a list of the chart's own copies all of it, and the app then misses the chart's updates.
				if _, isOwn := slot.at.In(from.values); !isOwn && len(asList(slot.current)) > 0 && len(asList(form.value)) > len(asList(slot.current)) {
					form.fit = min(form.fit, 0) - 0.5
				}
				candidates = append(candidates, candidate{slot, form.value, hint + relevance + form.fit})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })

	var guesses []guess
	for _, c := range candidates {
		changed := helm.With(effective, c.at, c.value)
		if _, isItem := c.at[len(c.at)-1].(int); isItem && c.value == nil {
			changed = asMap(yamledit.Op{Action: yamledit.Remove, At: c.at}.AppliedTo(effective))
		}
		values := towards(from.values, s.defaults, effective, changed)
		isKnown := func(other guess) bool { return reflect.DeepEqual(other.values, values) }
		if !isKnown(guess{values: helm.Merge(from.values, nil)}) && !slices.ContainsFunc(guesses, isKnown) {
			guesses = append(guesses, guess{helm.Key(c.at), values})
		}
		if len(guesses) == mostTries {
			break
		}
	}
	return guesses
}

// slotsOf lists the values that a template can see.
func slotsOf(effective map[string]any, used *usage) []slot {
	var slots []slot
	var visit func(at yamledit.Location, value any, isOff bool)
	visit = func(at yamledit.Location, value any, isOff bool) {
		if len(at) > 0 {
			slots = append(slots, newSlot(at, value))
			slots[len(slots)-1].isOff = isOff
		}
		for _, key := range slices.Sorted(maps.Keys(asMap(value))) {
			visit(at.Then(key), asMap(value)[key], isOff || key != "enabled" && asMap(value)["enabled"] == false)
		}
		for i, item := range asList(value) {
			visit(at.Then(i), item, isOff)
		}
	}
	visit(nil, effective, false)
	listed := map[string]bool{}
	for _, s := range slots {
		listed[s.key] = true
	}
	for _, key := range slices.Sorted(maps.Keys(used.values)) {
		if at, err := helm.ParseKey(key); err == nil && !listed[key] {
			slots = append(slots, newSlot(at, nil))
		}
	}
	scope := strings.Join(used.scope, ".")
	return slices.DeleteFunc(slots, func(s slot) bool {
		return scope != "" && !strings.HasPrefix(s.key, scope+".") && !strings.HasPrefix(s.key, "global.")
	})
}

// ranking weighs slots for one view. The numbers only order the guesses.
type ranking struct {
	*usage
	near          nearby
	name, context []string
}

// unlistedSlots are members that the template reads from a map, and that values.yaml leaves out.
func (r ranking) unlistedSlots(slots []slot) []slot {
	var unlisted []slot
	for _, member := range slices.Sorted(maps.Keys(r.near.members)) {
		if share(r.name, words(member)) == 0 {
			continue
		}
		for _, holder := range slots {
			_, isListed := asMap(holder.current)[member]
			isRead := r.values[holder.key] || share(holder.own, r.context) == 1
			if asMap(holder.current) != nil && !isListed && isRead {
				s := newSlot(holder.at.Then(member), nil)
				s.isUnlisted, s.isOff = true, holder.isOff
				unlisted = append(unlisted, s)
			}
		}
	}
	return unlisted
}

// hint is above zero if a slot has the field's name, or is used where the template writes the field.
func (r ranking) hint(s slot) float64 {
	score := 0.0
	if share(s.own, r.name) > 0 {
		score = 3*share(r.name, slices.Concat(s.own, s.outer)) + share(s.own, slices.Concat(r.name, r.context))
	}
	parent := strings.TrimSuffix(s.key, "."+s.name)
	return score + max(4*r.near.values[s.key], 2*r.near.members[s.name], r.near.values[parent])
}

// relevance says whether a slot is about this object, and not another of the chart.
func (r ranking) relevance(s slot) float64 {
	score := 0.0
	switch {
	case r.values[s.key]:
		score = 2
	case r.isBelowUsed(s.key):
		score = 1.5
	}
	known := slices.Concat(r.context, r.name)
	for _, word := range s.outer {
		score += map[bool]float64{true: 0.2, false: -0.7}[share([]string{word}, known) > 0]
	}
	score -= min(0.7*float64(len(s.own))*(1-share(s.own, known)), 1.2)
	if s.isOff {
		score -= 2.5
	}
	if s.isUnlisted {
		score -= 3
	}
	if top := fmt.Sprint(s.at[0]); top == "global" || len(r.scope) == 0 && slices.Contains(r.subcharts, top) {
		score -= 1.5
	}
	return score
}

func (r ranking) isBelowUsed(key string) bool {
	for i, c := range key {
		if c == '.' && r.values[key[:i]] {
			return true
		}
	}
	return false
}

// wholeObjectCandidates add an object to a list of extra ones, take it out of one, or switch its template off.
func wholeObjectCandidates(d difference, slots []slot, used *usage) []candidate {
	var all []candidate
	r := ranking{usage: used, context: words(d.object.Kind, d.object.Name, path.Base(d.template))}
	isObject := func(item any) bool {
		return asMap(item)["kind"] == d.object.Kind && asMap(asMap(item)["metadata"])["name"] == d.object.Name
	}
	for _, s := range slots {
		switch isForObjects := used.values[s.key] && share(s.own, []string{"object", "resource"}) == 1 || strings.EqualFold(s.name, "extraTemplates"); {
		case d.want != nil && isForObjects && asMap(s.current) != nil && !strings.EqualFold(s.name, "resources"):
			all = append(all, candidate{s, helm.Merge(asMap(s.current), map[string]any{d.object.Name: d.want}), 1})
		case d.want != nil && isForObjects && (s.current == nil || asList(s.current) != nil):
			all = append(all, candidate{s, append(slices.Clone(asList(s.current)), d.want), 2})
		case d.want != nil:
		case slices.ContainsFunc(asList(s.current), isObject):
			all = append(all, candidate{s, slice.Without(asList(s.current), isObject), 10})
		case isObject(s.current) && s.at[len(s.at)-1] == s.name:
			all = append(all, candidate{s, nil, 10})
		case s.current == true && (used.values[s.key] || r.isBelowUsed(s.key)):
			all = append(all, candidate{s, false, r.relevance(s) + share(s.own, r.context)})
		}
	}
	return all
}
