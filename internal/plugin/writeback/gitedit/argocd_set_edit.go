package gitedit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/argocdset"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// difference is a scalar, a line of a text or a whole member in which a generated Application is not as wanted.
type difference struct {
	at         yamledit.Location
	line       int
	have, want any
}

func differences(at yamledit.Location, have, want any) (all []difference) {
	haveLines, wantLines := strings.Split(textAt(have), "\n"), strings.Split(textAt(want), "\n")
	switch {
	case reflect.DeepEqual(have, want):
	case asMap(have) != nil && asMap(want) != nil:
		for _, key := range slices.Sorted(maps.Keys(helm.Merge(asMap(have), asMap(want)))) {
			all = append(all, differences(at.Then(key), valueAt(have, key), valueAt(want, key))...)
		}
	case listAt(have) != nil && len(listAt(have)) == len(listAt(want)):
		for i := range listAt(have) {
			all = append(all, differences(at.Then(i), valueAt(have, i), valueAt(want, i))...)
		}
	case len(haveLines) > 1 && len(haveLines) == len(wantLines):
		for i := range haveLines {
			if haveLines[i] != wantLines[i] {
				all = append(all, difference{at, i, haveLines[i], wantLines[i]})
			}
		}
	default:
		all = []difference{{at, 0, have, want}}
	}
	return all
}

// setGoal is one difference of one generated Application.
type setGoal struct {
	difference
	argocdset.App
	// wanted is what the Application is to become in the end.
	wanted any
	// editsTemplate is set once only edits of what all the set's apps share are left to try.
	editsTemplate bool
	// isCloser reports whether a generation lacks the difference, and has no new one.
	isCloser func(apps []argocdset.App) bool
}

func (s *generatorSet) edit(ctx context.Context, requests []Request) RefusedError {
	return refuseEach(requests, func(request Request) error {
		all, _ := s.render(ctx) // The Application has just been found.
		index := slices.IndexFunc(all, func(b built) bool { return b.id == request.id || request.whole == nil && b.id.mayBe(request.Object) })
		if index < 0 {
			return fmt.Errorf("%s was not seen to generate it", s.app)
		}
		p, err := request.appliedTo(all[index].document)
		if err != nil {
			return fmt.Errorf("%s: what %s generates %w", p.failed, s.app, err)
		}
		for {
			before, _ := s.apps(ctx)
			left := differences(nil, before[index].Manifest, p.document)
			if len(left) == 0 {
				return nil
			}
			g := setGoal{difference: left[0], App: before[index], wanted: p.document, isCloser: func(apps []argocdset.App) bool {
				generatesAll := slices.EqualFunc(apps, before, func(a, b argocdset.App) bool { return a.IsImagined == b.IsImagined })
				return generatesAll && !slices.ContainsFunc(differences(nil, apps[index].Manifest, p.document), func(d difference) bool {
					return !slices.ContainsFunc(left[1:], func(old difference) bool { return reflect.DeepEqual(d, old) })
				})
			}}
			attempts := slices.Concat(s.parameterEdits(ctx, g), s.templateEdits(ctx, g, true), s.conditionalPatch(ctx, g))
			for _, edit := range s.templateEdits(ctx, g, false) {
				attempts = append(attempts, func() error { g.editsTemplate = true; return edit() })
			}
			if err := s.firstProved(ctx, attempts, func() error { return s.check(ctx, g, before, index) }); errors.Is(err, errNoEffect) {
				return fmt.Errorf("no parameter of %s gives %s", s.app, helm.Key(g.at))
			} else if err != nil {
				return err
			}
		}
	})
}

func (s *generatorSet) check(ctx context.Context, g setGoal, before []argocdset.App, index int) error {
	after, _ := s.apps(ctx) // An app that fails is only imagined.
	if !g.isCloser(after) {
		return errNoEffect
	}
	shared := &SharedError{Place: "the template of " + s.String()}
	for i, other := range after {
		switch name := identify(other.Manifest).name; {
		case name == identify(before[index].Manifest).name && !other.IsImagined || reflect.DeepEqual(other.Manifest, before[i].Manifest):
		// The next element or file is imagined as a copy of the first, so it changes whenever that one does.
		case other.IsImagined && (!other.CopiesItem || g.editsTemplate):
			shared.Unproved = []string{"every further app of " + s.String()}
		case !other.IsImagined:
			shared.Changed = append(shared.Changed, argocd.Application.Kind+" "+s.unknowns.Named(name))
		}
	}
	return s.share(shared)
}

// parameterEdits change a parameter of this app: one that is a part of the value, or a map or list that holds it.
func (s *generatorSet) parameterEdits(ctx context.Context, g setGoal) (attempts []attempt) {
	for _, item := range g.Items {
		var visit func(at yamledit.Location, value any)
		visit = func(at yamledit.Location, value any) {
			for _, after := range g.candidates(value) {
				attempts = append(attempts, func() error { return s.setParameter(ctx, g, item, at, after) })
			}
			for _, key := range slices.Sorted(maps.Keys(asMap(value))) {
				visit(at.Then(key), asMap(value)[key])
			}
			for i, child := range listAt(value) {
				visit(at.Then(i), child)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(item.Values)) {
			visit(yamledit.Location{key}, item.Values[key])
		}
	}
	return attempts
}

// candidates are what a parameter might have to become.
func (g setGoal) candidates(parameter any) (all []any) {
	if asMap(parameter) == nil && listAt(parameter) == nil {
		for _, text := range expand.PartChanged(fmt.Sprint(parameter), fmt.Sprint(g.have), fmt.Sprint(g.want)) {
			if _, isText := parameter.(string); !isText && handedit.Decode(text) != nil {
				all = append(all, handedit.Decode(text))
			}
			all = append(all, text)
		}
	}
	for depth := len(g.at); depth > 1; depth-- {
		have, want := valueAt(g.Manifest, g.at[:depth]...), valueAt(g.wanted, g.at[:depth]...)
		if text := textAt(have); text != "" && asMap(parameter) != nil {
			have, _ = helm.ParseValues([]byte(text)) // Any other text is no map.
			want, _ = helm.ParseValues([]byte(textAt(want)))
		}
		isEmptyHolder := asMap(parameter) != nil && len(asMap(parameter)) == 0 && have == nil
		if want != nil && (reflect.DeepEqual(parameter, have) || isEmptyHolder) {
			all = append(all, want)
		}
	}
	return all
}

func (s *generatorSet) setParameter(ctx context.Context, g setGoal, item argocdset.Item, at yamledit.Location, value any) error {
	switch {
	case item.File != "":
		c, err := s.repository(ctx, item.URL, item.Revision)
		if err != nil {
			return err
		}
		return c.apply(item.File, yamledit.Diff(item.At.Then(at...), valueAt(item.Values, at...), value)...)
	case item.At != nil:
		return s.setInSet(ctx, g, func(set map[string]any) map[string]any { return helm.With(set, item.At.Then(at...), value) })
	}
	amended, _ := s.generate(ctx, places{}, func(cluster map[string]any) map[string]any {
		if reflect.DeepEqual(cluster, item.Values) {
			return helm.With(cluster, at, value)
		}
		return cluster
	})
	if !g.isCloser(amended) {
		return errNoEffect
	}
	return outsideGitError{fmt.Errorf("%s takes it from %s of the Secret of the cluster %s, which is not in Git; set that to %s",
		s.app, strings.ReplaceAll(helm.Key(at), `\`, ""), item.Values["name"], show(value))}
}

// setInSet changes the set's manifest. It first tries the change alone, which spares an edit of the parent for every guess.
func (s *generatorSet) setInSet(ctx context.Context, g setGoal, change func(set map[string]any) map[string]any) error {
	manifest, _ := s.manifest(ctx) // It has just been run.
	trial := &generatorSet{app: &app{Draft: s.Draft, ref: s.ref, standing: change(manifest), home: s.home, isOwn: s.isOwn}}
	if apps, _ := trial.apps(ctx); !g.isCloser(apps) {
		return errNoEffect
	}
	return s.rewriteManifest(ctx, change)
}

var (
	wordBoundary = regexp.MustCompile(`[\w.+-]+|[^\w.+-]`)
	lastKey      = regexp.MustCompile(`([A-Za-z]\w*)\W*$`)
)

// changedWords are the words in which two texts differ, and what comes before them.
func changedWords(have, want string) (start, old, replacement string) {
	was, now := wordBoundary.FindAllString(have, -1), wordBoundary.FindAllString(want, -1)
	for len(was) > 1 && len(now) > 1 && was[0] == now[0] {
		start, was, now = start+was[0], was[1:], now[1:]
	}
	for len(was) > 1 && len(now) > 1 && was[len(was)-1] == now[len(now)-1] {
		was, now = was[:len(was)-1], now[:len(now)-1]
	}
	return start, strings.Join(was, ""), strings.Join(now, "")
}

// templateEdits change what the template spells out. With asParameter, it becomes a parameter that each element of a list sets.
func (s *generatorSet) templateEdits(ctx context.Context, g setGoal, asParameter bool) (attempts []attempt) {
	manifest, _ := s.manifest(ctx) // It has just been run.
	at := yamledit.Location{"spec", "template"}.Then(g.at...)
	written, isText := valueAt(manifest, at...).(string)
	element := slices.IndexFunc(g.Items, func(item argocdset.Item) bool { return item.IsElement })
	start, old, replacement := changedWords(textAt(g.have), textAt(g.want))
	if !isText && !asParameter {
		return []attempt{func() error {
			return s.setInSet(ctx, g, func(set map[string]any) map[string]any {
				if g.want == nil {
					return without(set, at...)
				}
				return helm.With(set, at, g.want)
			})
		}}
	} else if !isText || old == "" || asParameter && (element < 0 || strings.Contains(old+replacement, "\n")) {
		return nil
	}
	for from := 0; strings.Contains(written[from:], old); from += len(old) {
		from += strings.Index(written[from:], old)
		before, after := written[:from], written[from+len(old):]
		attempts = append(attempts, func() error {
			return s.setInSet(ctx, g, func(set map[string]any) map[string]any {
				if !asParameter {
					return helm.With(set, at, before+replacement+after)
				}
				own := g.Items[element].At
				elements, name := own[:len(own)-1], g.parameterName(start, valueAt(set, own...))
				for i := range listAt(set, elements...) {
					set = helm.With(set, elements.Then(i, name), old)
				}
				return helm.With(helm.With(set, own.Then(name), replacement), at, before+g.Reference(name)+after)
			})
		})
	}
	return attempts
}

// parameterName is the key that a value has on its line, or in the Application.
func (g setGoal) parameterName(startOfLine string, element any) string {
	name := "value"
	for _, text := range []string{nameAt(g.at), textAt(g.Manifest, g.at[:len(g.at)-1].Then("name")...), startOfLine} {
		if match := lastKey.FindStringSubmatch(text); match != nil {
			name = match[1]
		}
	}
	for valueAt(element, name) != nil {
		name += "Value"
	}
	return name
}

// conditionalPatch gives this app alone a Helm value, in a block of the set's templatePatch.
func (s *generatorSet) conditionalPatch(ctx context.Context, g setGoal) []attempt {
	values := yamledit.Location{"spec", "source", "helm", "valuesObject"}
	shared := min(len(values), len(g.at))
	if g.Condition() == "" || g.want == nil || !slices.Equal(g.at[:shared], values[:shared]) || len(g.at) < len(values) && valueAt(g.want, values[shared:]...) == nil {
		return nil
	}
	// A patch replaces a list or a text whole.
	at := g.at
	if item := slices.IndexFunc(at, func(step any) bool { _, isItem := step.(int); return isItem }); item >= 0 {
		at = at[:item]
	}
	return []attempt{func() error {
		return s.setInSet(ctx, g, func(set map[string]any) map[string]any {
			opening, closing := "{{- if "+g.Condition()+" }}\n", "{{- end }}\n"
			before, block, _ := strings.Cut(string(withLastNewline([]byte(textAt(set, "spec", "templatePatch")))), opening)
			block, after, _ := strings.Cut(block, closing)
			patch, _ := helm.ParseValues([]byte(block)) // The check fails if something is lost.
			block = string(yamledit.Marshal(helm.With(patch, at, valueAt(g.wanted, at...))))
			return helm.With(set, yamledit.Location{"spec", "templatePatch"}, before+opening+strings.ReplaceAll(block, "{{", `{{ "{{" }}`)+closing+after)
		})
	}}
}
