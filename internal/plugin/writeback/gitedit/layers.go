package gitedit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

// layer is one place that an app takes values from.
type layer struct {
	name   string
	values map[string]any
	// key is set in a layer that is a single value, such as a parameter.
	key   yamledit.Location
	value any

	// write replaces the values, or the single value. fixed says why it must not be called.
	write func(value any) error
	fixed error
	// isDefaults is set for the chart's own values.yaml, which Helm reads by itself.
	isDefaults bool
	// isLastResort takes a new value only if no other layer can.
	isLastResort bool
	isSecret     bool

	// isUnknown is set if the layer cannot be read. It is still known to set hiddenKeys.
	isUnknown  bool
	hiddenKeys []string
}

// layers are in Helm's order: the last one wins.
type layers []*layer

func (all layers) merged() map[string]any {
	values := map[string]any{}
	for _, l := range all {
		if l.key != nil {
			values = helm.With(values, l.key, l.value)
		} else if !l.isDefaults {
			values = helm.Merge(values, l.values)
		}
	}
	return values
}

// unknown names the layers that cannot be read.
func (all layers) unknown() string {
	var names []string
	for _, l := range all {
		if l.isUnknown {
			names = append(names, fmt.Sprintf("%s (%v)", l.name, l.fixed))
		}
	}
	return strings.Join(names, " and ")
}

func (all layers) unknownClause() string {
	if unknown := all.unknown(); unknown != "" {
		return "; it was rendered without " + unknown
	}
	return ""
}

func (all layers) hidesKeys() bool {
	return slices.ContainsFunc(all, func(l *layer) bool { return len(l.hiddenKeys) > 0 })
}

// depth says how many keys of a location the layer has, and whether it decides the value there.
func (l *layer) depth(at yamledit.Location) (depth int, decides bool) {
	for _, key := range l.hiddenKeys {
		hidden, _ := helm.ParseKey(key) // One that cannot be read overlaps everything, as * does.
		if shared := min(len(hidden), len(at)); key == "*" || slices.Equal(hidden[:shared], at[:shared]) {
			return shared, true
		}
	}
	for depth = range at {
		value, exists := at[:depth+1].In(l.values)
		if !exists || asMap(value) == nil {
			return depth, exists
		}
	}
	return len(at), true
}

// write spreads the difference between the merged values and those wanted over the layers.
func (all layers) write(wanted map[string]any, chart helm.Chart) ([]Value, error) {
	var written []Value
	for _, l := range slices.Backward(all) {
		if l.key == nil {
			continue
		}
		if value := valueAt(wanted, l.key...); !reflect.DeepEqual(valueAt(all.merged(), l.key...), value) {
			if err := cmp.Or(l.fixed, all.checkPublic(l.value, value, chart)); err != nil {
				return nil, fmt.Errorf("the value %s is set in %s, and %w", helm.Key(l.key), l.name, err)
			}
			if err := l.write(value); err != nil {
				return nil, fmt.Errorf("the value %s is set in %s: %w", helm.Key(l.key), l.name, err)
			}
			l.value, written = value, append(written, Value{helm.Key(l.key), l.name})
		}
	}

	merged := all.merged()
	changed := map[*layer]bool{}
	for _, at := range changedKeys(nil, merged, wanted) {
		value, stays := at.In(wanted)
		if !stays && valueAt(merged, at...) == nil {
			continue
		}
		l, err := all.choose(at)
		if err == nil {
			err = all.checkPublic(valueAt(l.values, at...), value, chart)
		}
		if err != nil {
			return nil, fmt.Errorf("the value %s gives this, but %w", helm.Key(at), err)
		}
		isAlsoBelow := slices.ContainsFunc(all[:slices.Index(all, l)], func(lower *layer) bool { return valueAt(lower.values, at...) != nil })
		if isHere := valueAt(l.values, at...) != nil; isHere && !isAlsoBelow && (!stays || value == nil && l.isDefaults) {
			l.values = asMap(yamledit.Op{Action: yamledit.Remove, At: at}.AppliedTo(l.values))
		} else {
			l.values = helm.With(l.values, at, value)
		}
		changed[l], written = true, append(written, Value{helm.Key(at), l.name})
	}
	for _, l := range all {
		if changed[l] {
			if err := l.write(l.values); err != nil {
				return nil, err
			}
		}
	}
	return written, nil
}

// choose picks the layer that sets a value now or, if that must stay as it is, the closest fit among those that win over it.
func (all layers) choose(at yamledit.Location) (*layer, error) {
	var best *layer
	var bestDepth int
	var reasons []string
	for _, l := range slices.Backward(all) {
		if l.key != nil {
			continue
		}
		depth, decides := l.depth(at)
		isUsable := l.fixed == nil && l.write != nil
		switch {
		case isUsable && decides && !l.isDefaults:
			return l, nil
		case isUsable && (best == nil || best.isLastResort && !l.isLastResort || depth > bestDepth && best.isLastResort == l.isLastResort):
			best, bestDepth = l, depth
		case decides && !l.isDefaults && best == nil:
			return nil, errors.New(strings.Join(append([]string{fmt.Sprintf("it is set in %s, and %v", l.name, l.fixed)}, reasons...), "; "))
		case l.fixed != nil && !slices.Contains(reasons, l.fixed.Error()):
			reasons = append(reasons, l.fixed.Error())
		}
		if decides {
			break
		}
	}
	if best == nil {
		return nil, fmt.Errorf("the app has no place for it: %s", strings.Join(reasons, "; "))
	}
	return best, nil
}

// changedKeys leads through maps to each value that differs. A list is one value.
func changedKeys(at yamledit.Location, before, after any) []yamledit.Location {
	was, now := asMap(before), asMap(after)
	if now == nil || was == nil && (before != nil || len(now) == 0) {
		return []yamledit.Location{at}
	}
	var changed []yamledit.Location
	for _, key := range slices.Sorted(maps.Keys(helm.Merge(was, now))) {
		old, existed := was[key]
		if value, exists := now[key]; exists != existed || !reflect.DeepEqual(old, value) {
			changed = append(changed, changedKeys(at.Then(key), old, value)...)
		}
	}
	return changed
}

// secrets are the texts that only secret layers have. Shorter ones would be found everywhere by chance.
func (all layers) secrets(public string) []string {
	const shortest = 6
	var found []string
	var visit func(value any)
	visit = func(value any) {
		if text, isText := value.(string); isText && len(text) >= shortest && !strings.Contains(public, text) {
			found = append(found, text)
		}
		for _, child := range append(slices.Collect(maps.Values(asMap(value))), listAt(value)...) {
			visit(child)
		}
	}
	for _, l := range all {
		if !l.isSecret {
			public += plain.JSON(l.values)
		}
	}
	for _, l := range all {
		if l.isSecret {
			visit([]any{l.values, l.value})
		}
	}
	return found
}

func (all layers) withoutSecrets(err error) error {
	text := err.Error()
	for _, secret := range all.secrets("") {
		text = strings.ReplaceAll(text, secret, "(hidden)")
	}
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}

// checkPublic keeps a list that is written whole from carrying a secret into Git.
func (all layers) checkPublic(old, value any, chart helm.Chart) error {
	after := plain.JSON(value)
	if credential.In("", value) && !credential.In("", old) {
		return errors.New("it would hold a password or token, which is never written to Git")
	}
	if slices.ContainsFunc(all.secrets(string(chart["values.yaml"])), func(secret string) bool { return strings.Contains(after, strings.Trim(plain.JSON(secret), `"`)) }) {
		return errors.New("it would hold text from a Secret, which is never written to Git")
	}
	return nil
}

func asMap(value any) map[string]any {
	members, _ := value.(map[string]any)
	return members
}
