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
	"gitonly.dev/gitonly/internal/slice"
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
	// isMissing is set for a file that the app lists, and that does not exist yet.
	isMissing bool
	// mayBeShared reports whether the layer may serve apps that cannot be seen, so that a later one is the safer place. It may be nil.
	mayBeShared func() bool
	isSecret    bool
	// mayHoldSecrets is set if the layer was read from the cluster, where an engine has filled in its variables.
	mayHoldSecrets bool

	// isUnknown is set if the layer cannot be read. It is still known to set hiddenKeys.
	isUnknown  bool
	hiddenKeys []string
	decidesAll bool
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

// letUnknownDecide keeps a value from being written where a layer that cannot be read would override it.
func (all layers) letUnknownDecide() {
	for _, l := range all {
		if l.isUnknown && len(l.hiddenKeys) == 0 {
			l.decidesAll = true
		}
	}
}

// depth says how many keys of a location the layer has, and whether it decides the value there.
func (l *layer) depth(at yamledit.Location) (depth int, decides bool) {
	if l.isMissing || l.decidesAll {
		return -1, l.decidesAll
	}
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

// layerError is a failure to write one layer, by its position.
type layerError struct {
	error
	index int
}

func (e *layerError) Unwrap() error { return e.error }

// write spreads the difference between the merged values and those wanted over the layers. proved runs each write.
func (all layers) write(wanted map[string]any, chart helm.Chart, proved func(write func() error) error) (written []Value, err error) {
	all = slices.Clone(all)
	for i, l := range all {
		all[i] = new(*l) // The caller may try again.
	}
	// Single values come last first, so that a removal leaves the other positions as they are.
	for _, l := range slices.Backward(all) {
		value := valueAt(wanted, l.key...)
		if l.key == nil || reflect.DeepEqual(valueAt(all.merged(), l.key...), value) || all.overrides(l) {
			continue
		}
		err := cmp.Or(l.fixed, all.checkPublic(l.value, value, chart))
		if err == nil {
			err = proved(func() error { return l.write(value) })
		}
		if err != nil {
			return nil, fmt.Errorf("the value %s is set in %s: %w", helm.Key(l.key), l.name, err)
		}
		l.value, written = value, append(written, Value{helm.Key(l.key), l.name})
	}

	merged, changed := all.merged(), map[*layer]bool{}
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
			l.values = without(l.values, at...)
		} else {
			l.values = helm.With(l.values, at, value)
		}
		changed[l], written = true, append(written, Value{helm.Key(at), l.name})
	}
	for i, l := range all {
		if changed[l] {
			if err := proved(func() error { return l.write(l.values) }); err != nil {
				return nil, &layerError{err, i}
			}
		}
	}
	return written, nil
}

// overrides reports whether a later layer of values decides a single one.
func (all layers) overrides(single *layer) bool {
	return slices.ContainsFunc(all[slices.Index(all, single)+1:], func(l *layer) bool { return valueAt(l.values, single.key...) != nil })
}

// choose picks the layer that sets a value now or, if that must stay as it is, the closest fit among those that win over it.
func (all layers) choose(at yamledit.Location) (*layer, error) {
	var (
		best      *layer
		bestDepth int
		reasons   causes
	)
	for _, l := range slices.Backward(slice.Where(all, func(l *layer) bool { return l.key == nil })) {
		depth, decides := l.depth(at)
		isUsable := l.fixed == nil && l.write != nil && (best == nil || best.isLastResort || l.mayBeShared == nil || !l.mayBeShared())
		switch {
		case isUsable && decides && !l.isDefaults:
			return l, nil
		case isUsable && (best == nil || best.isLastResort && !l.isLastResort || depth > bestDepth && best.isLastResort == l.isLastResort):
			best, bestDepth = l, depth
		case decides && !l.isDefaults && best == nil:
			return nil, append(causes{fmt.Errorf("it is set in %s, and %w", l.name, l.fixed)}, reasons...)
		case l.fixed != nil:
			reasons = append(reasons, l.fixed)
		}
		if decides {
			break
		}
	}
	if best == nil {
		return nil, fmt.Errorf("the app has no place of its own for it: %w", reasons)
	}
	return best, nil
}

// shortestSecret is the length below which a text would be found everywhere by chance.
const shortestSecret = 6

// secrets are the texts that only secret layers have.
func (all layers) secrets(public string) []string {
	return all.onlyIn(func(l *layer) bool { return l.isSecret }, public)
}

func (all layers) onlyIn(isPrivate func(*layer) bool, public string) []string {
	var found []string
	var visit func(value any)
	visit = func(value any) {
		if text, isText := value.(string); isText && len(text) >= shortestSecret && !strings.Contains(public, text) {
			found = append(found, text)
		}
		for _, child := range append(slices.Collect(maps.Values(asMap(value))), listAt(value)...) {
			visit(child)
		}
	}
	for _, l := range all {
		if !isPrivate(l) {
			public += plain.JSON(l.values)
		}
	}
	for _, l := range all {
		if isPrivate(l) {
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
	private := all.onlyIn(func(l *layer) bool { return l.isSecret || l.mayHoldSecrets && listAt(value) != nil }, string(chart["values.yaml"]))
	if slices.ContainsFunc(private, func(secret string) bool { return reveals(after, secret) }) {
		return errors.New("it could hold text from a Secret, which is never written to Git")
	}
	return nil
}
