// Package helmvalues finds the values that make a chart render a wanted change.
//
// It knows no chart. It guesses from the names of values, from what they hold now, and from where
// the templates use them. Then it renders each guess, the likeliest first, and keeps one only if it
// brings the objects closer to what is wanted and changes nothing else.
package helmvalues

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"sync"
	"time"

	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
)

// The search for one field ends after mostTries, or after patience once it has made fewestTries.
const (
	fewestTries = 8
	mostTries   = 64
	patience    = 7 * time.Second
)

// App is a chart as one app deploys it.
type App struct {
	Chart helm.Chart
	// Values are the app's own, merged.
	Values    map[string]any
	Namespace string
	// Render must be safe for concurrent use.
	Render func(ctx context.Context, values map[string]any) ([]helm.Object, error)
	// Progress is told of each value that is tried.
	Progress func(key string)
	// AllowSideEffects accepts a value that changes more than is wanted, where no other will do.
	AllowSideEffects bool
}

// Search holds what an app renders now, and what it should.
type Search struct {
	app       App
	defaults  map[string]any
	templates *templates

	baseline, wanted objects
	live             map[ID]map[string]any
	// goals are the differences between baseline and wanted.
	goals differences
	// unstable has what differs between renders of the same values.
	unstable     map[string]bool
	renderedAt   time.Time
	recheckEvery time.Duration
	// tolerated are the side effects that were allowed.
	tolerated map[string]bool
}

// Start renders the app as it is.
func Start(ctx context.Context, app App) (*Search, error) {
	s := &Search{app: app, live: map[ID]map[string]any{}, unstable: map[string]bool{}, tolerated: map[string]bool{}}
	var err error
	if s.defaults, err = app.Chart.Defaults(); err != nil {
		return nil, err
	}
	s.renderedAt, s.recheckEvery = time.Now(), time.Second
	renders := s.renderAll(ctx, []map[string]any{app.Values, app.Values})
	if err := cmp.Or(renders[0].err, renders[1].err); err != nil {
		return nil, err
	}
	s.baseline, s.wanted = renders[0].objects, maps.Clone(renders[0].objects)
	s.markUnstable(renders[1].objects)
	s.templates = readTemplates(app.Chart)
	return s, nil
}

// Object finds what the app renders under a name. A cluster-scoped object has no namespace.
func (s *Search) Object(id ID) (helm.Object, bool) {
	object, found := s.baseline[s.resolve(id)]
	return object, found
}

func (s *Search) resolve(id ID) ID {
	for other := range s.baseline {
		if id.Namespace == "" && other == (ID{id.Group, id.Kind, other.Namespace, id.Name}) {
			return other
		}
	}
	id.Namespace = cmp.Or(id.Namespace, s.app.Namespace)
	return id
}

// Want says what an object should be rendered as, or with nil, that it should not be. The chart may
// come to set more fields than that, if the live object has them already.
func (s *Search) Want(id ID, document, live map[string]any) {
	id = s.resolve(id)
	s.live[id] = live
	if s.wanted[id] = (helm.Object{Template: s.baseline[id].Template, Document: document}); document == nil {
		delete(s.wanted, id)
	}
}

// Find returns the app's values, changed to render all that is wanted.
func (s *Search) Find(ctx context.Context) (map[string]any, error) {
	s.goals = compare(s.baseline, s.wanted, s.live)
	if err := s.checkGoals(); err != nil {
		return nil, err
	}
	at := state{values: s.app.Values, objects: s.baseline, left: s.goals}
	for len(at.left) > 0 {
		var err error
		if at, err = s.step(ctx, at); err != nil {
			return nil, err
		}
	}
	return at.values, nil
}

// Caused reports whether wanting a document, and nothing else, asks for what was not found.
func (s *Search) Caused(failure *NotFoundError, id ID, document map[string]any) bool {
	id = s.resolve(id)
	_, caused := compare(objects{id: s.baseline[id]}, objects{id: {Document: document}}, s.live)[failure.difference]
	return caused
}

// checkGoals refuses what a render could never prove.
func (s *Search) checkGoals() error {
	for _, d := range s.goals.sorted() {
		if s.isUnstable(d) {
			return &NotFoundError{Object: d.object, Field: d.field(), Template: d.template, Unstable: true, difference: d.id()}
		}
	}
	for id, wanted := range s.wanted {
		if isReordered("", s.baseline[id].Document, wanted.Document) {
			return &NotFoundError{Object: id, Field: "the order of a list", Template: wanted.Template}
		}
	}
	return nil
}

// Prove checks a render against all that is wanted. It describes what else changes, as a consequence.
func (s *Search) Prove(ctx context.Context, rendered []helm.Object) (consequences []string, err error) {
	s.goals = compare(s.baseline, s.wanted, s.live)
	got := index(rendered, s.app.Namespace)
	left, following := s.remaining(got)
	if len(left) > 0 {
		s.recheckUnstable(ctx)
		left, following = s.remaining(got)
	}
	if len(left) > 0 {
		return nil, fmt.Errorf("it is not as wanted in %s", summary(left.describe()))
	}
	consequences = following.describe()
	if s.misplaced(got) > 0 {
		consequences = append(consequences, "the place of a new item in its list")
	}
	return consequences, nil
}

// state is a set of values, what it renders, and how that falls short.
type state struct {
	values  map[string]any
	objects objects
	left    differences
}

// step finds values that remove a difference or, failing that, a part of one.
func (s *Search) step(ctx context.Context, from state) (state, error) {
	focus := from.left.first()
	failure := &NotFoundError{Object: focus.object, Field: focus.field(), Template: focus.template, difference: focus.id()}
	// These are second best: a new item in another place, a part of a text, and a value with side effects.
	var misplaced, partial, nearest *state
	var sideEffects differences

	guesses, started := s.guesses(from, focus), time.Now()
	for len(guesses) > 0 && (failure.Tries < fewestTries || misplaced == nil && partial == nil && time.Since(started) < patience) {
		batch := guesses[:min(len(guesses), runtime.GOMAXPROCS(0), 4)]
		guesses = guesses[len(batch):]
		var values []map[string]any
		for _, guess := range batch {
			s.app.Progress(guess.key)
			values = append(values, guess.values)
		}
		failure.Tries += len(batch)
		for i, render := range s.renderAll(ctx, values) {
			next := state{values: values[i], objects: render.objects}
			if render.err != nil || !s.improves(ctx, from, &next) {
				continue // The chart's schema, or a template, may refuse a guess.
			}
			_, remains := next.left[focus.id()]
			switch extra := next.left.beyond(from.left); {
			case len(extra) == 0 && !remains && s.misplaced(next.objects) <= s.misplaced(from.objects):
				return next, nil
			case len(extra) == 0 && !remains:
				misplaced = cmp.Or(misplaced, &next)
			case len(extra) == 0:
				partial = cmp.Or(partial, &next)
			case !remains && (nearest == nil || len(extra) < len(sideEffects)):
				nearest, sideEffects = &next, extra
				failure.Nearest, failure.SideEffects = batch[i].key, extra.describe()
			}
		}
		if ctx.Err() != nil {
			return from, ctx.Err()
		}
	}
	switch {
	case misplaced != nil || partial != nil:
		return *cmp.Or(misplaced, partial), nil
	case nearest == nil || !s.app.AllowSideEffects:
		return from, failure
	}
	return s.tolerate(*nearest, sideEffects)
}

func (s *Search) tolerate(nearest state, sideEffects differences) (state, error) {
	for id, d := range sideEffects {
		if _, isGoal := s.goals[id]; isGoal {
			return nearest, &NotFoundError{Object: d.object, Field: d.field(), Template: d.template, difference: id} // It would undo a part of the fix.
		}
		s.tolerated[id] = true
	}
	nearest.left, _ = s.remaining(nearest.objects)
	return nearest, nil
}

// misplaced counts the objects in which a list has the right items, but not in the wanted order.
func (s *Search) misplaced(got objects) int {
	count := 0
	for id := range s.live {
		if isReordered("", got[id].Document, s.wanted[id].Document) {
			count++
		}
	}
	return count
}

// improves works out what is left in the next state, and reports whether something is gone from that.
func (s *Search) improves(ctx context.Context, from state, next *state) bool {
	if next.left, _ = s.remaining(next.objects); !next.left.improveOn(from.left) {
		return false
	}
	if len(next.left.beyond(from.left)) > 0 && s.recheckUnstable(ctx) {
		next.left, _ = s.remaining(next.objects)
	}
	return true
}

// remaining splits how a render differs from what is wanted into what matters, and what merely follows.
func (s *Search) remaining(got objects) (left, following differences) {
	left, following = differences{}, differences{}
	for id, d := range compare(got, s.wanted, s.live) {
		switch _, isGoal := s.goals[id]; {
		case isGoal:
			left[id] = d
		case s.isUnstable(d):
		case s.tolerated[id] || s.follows(d):
			following[id] = d
		default:
			left[id] = d
		}
	}
	return left, following
}

func (s *Search) markUnstable(again objects) {
	for _, d := range compare(again, s.baseline, nil) {
		s.unstable[d.place()] = true
	}
}

func (s *Search) isUnstable(d difference) bool { return s.unstable[d.place()] }

// recheckUnstable renders the first values again, since a chart may print the time. It does so once
// for the next second, and then once in each new minute. It reports whether it found more.
func (s *Search) recheckUnstable(ctx context.Context) bool {
	now := time.Now()
	if now.Truncate(s.recheckEvery).Equal(s.renderedAt.Truncate(s.recheckEvery)) {
		return false
	}
	known := len(s.unstable)
	if rendered, err := s.app.Render(ctx, s.app.Values); err == nil {
		s.markUnstable(index(rendered, s.app.Namespace))
	}
	s.renderedAt, s.recheckEvery = now, time.Minute
	return len(s.unstable) > known
}

type render struct {
	objects objects
	err     error
}

func (s *Search) renderAll(ctx context.Context, values []map[string]any) []render {
	renders := make([]render, len(values))
	var running sync.WaitGroup
	for i := range values {
		running.Go(func() {
			rendered, err := s.app.Render(ctx, values[i])
			renders[i] = render{index(rendered, s.app.Namespace), err}
		})
	}
	running.Wait()
	return renders
}

// towards changes an app's own values so that, laid over the defaults, they give want in place of have.
func towards(own, defaults, have, want map[string]any) map[string]any {
	changed := helm.Merge(own, nil)
	for key, wanted := range want {
		switch old := have[key]; {
		case reflect.DeepEqual(old, wanted):
		case asMap(old) != nil && asMap(wanted) != nil:
			changed[key] = towards(asMap(own[key]), asMap(defaults[key]), asMap(old), asMap(wanted))
		default:
			changed[key] = wanted
		}
	}
	for key, old := range have {
		if old == nil || want[key] != nil {
			continue
		}
		// Only null takes a default away.
		if changed[key] = nil; defaults[key] == nil {
			delete(changed, key)
		}
	}
	return changed
}
