package gitedit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// attempt changes pending files in one way that may reach a goal.
type attempt func() error

// errNoEffect is the failure of an attempt that has nothing to tell the user.
var errNoEffect = errors.New("the attempt misses the field")

// SharedError says that an edit would change other apps, which Options.Shared accepts.
type SharedError struct {
	// Place is a file, or an object that holds values.
	Place string
	// Changed are the apps that were seen to change. Unproved are others that read it, or may.
	Changed, Unproved []string
}

func (e *SharedError) Error() string {
	if len(e.Changed) == 0 {
		return fmt.Sprintf("%s may be shared, so the edit may also change %s", e.Place, plain.Some(e.Unproved, 5))
	}
	message := fmt.Sprintf("%s is shared, and the edit would also change %s", e.Place, plain.Some(e.Changed, 5))
	if len(e.Unproved) > 0 {
		message += ", and perhaps " + plain.Some(e.Unproved, 3)
	}
	return message
}

// outsideGitError ends the search for a place, since any other would hide the value's real one.
type outsideGitError struct{ error }

// change runs an edit of the app, and takes it back if it fails. If only a shared place would do, it runs it once more with the user's leave.
func (a *app) change(edit func() error) error {
	a.editing = append(a.editing, a)
	defer func() { a.editing, a.acceptsShared = a.editing[:len(a.editing)-1], false }()
	before := a.snapshot()
	err := edit()
	if a.options.Shared && errors.As(err, new(*SharedError)) {
		a.restore(before)
		a.acceptsShared = true
		err = edit()
	}
	if err != nil {
		a.restore(before)
	}
	return err
}

// firstProved keeps the first attempt after which check passes, and no other app has changed. Its error is errNoEffect if none has a better one.
func (d *Draft) firstProved(ctx context.Context, attempts []attempt, check func() error) error {
	var obstacles causes
	for _, try := range attempts {
		before, known := d.snapshot(), len(d.edited)
		err := try()
		if err == nil {
			err = check()
		}
		if err == nil {
			if err = d.checkOthers(ctx, before, slices.Concat(d.editing, d.edited[known:])); err == nil {
				return nil
			}
		}
		d.restore(before)
		d.edited = d.edited[:known]
		isRepeat := errors.As(obstacles, new(*SharedError)) && errors.As(err, new(*SharedError))
		switch {
		case errors.As(err, new(outsideGitError)) || ctx.Err() != nil:
			return err
		case !errors.Is(err, errNoEffect) && !isRepeat && (len(obstacles) < 2 || errors.As(err, new(*SharedError))):
			obstacles = append(obstacles, err)
		}
	}
	if len(obstacles) == 0 {
		return errNoEffect
	}
	return obstacles
}

// checkOthers renders the other apps that read a file which has changed since a snapshot, as they were then and as they are now.
// meant are the apps that were edited on purpose.
func (d *Draft) checkOthers(ctx context.Context, before snapshot, meant []*app) error {
	// Past these, an app that reads the file counts as changed.
	const mostRendered, enoughChanged = 24, 3
	after := d.snapshot()
	changed := changedFiles(before, after)
	if len(changed) == 0 {
		return nil
	}
	d.restore(before)
	shared, rendered := &SharedError{}, 0
	for _, other := range d.fleet(ctx, "") {
		if slices.ContainsFunc(meant, other.is) {
			continue
		}
		file := slices.IndexFunc(changed, other.reads(ctx).has)
		if file < 0 {
			continue
		}
		if slices.ContainsFunc(meant, other.isAbove) && !other.changesBetween(ctx, before, after, meant) {
			continue
		}
		// A render that goes through a link finds the file as it is on disk, so it would show no change.
		names, isLinked := &shared.Unproved, slices.ContainsFunc(changed, other.reads(ctx).behindLinks().has)
		if rendered++; !other.isImagined && !isLinked && rendered <= mostRendered && (d.acceptsShared || len(shared.Changed) < enoughChanged) {
			d.options.Progress("Checking " + other.String())
			if !other.changesBetween(ctx, before, after, nil) {
				continue
			} else if !other.isGuessed {
				names = &shared.Changed
			}
		}
		if name := other.distinctName(ctx); !slices.Contains(slices.Concat(shared.Changed, shared.Unproved), name) {
			*names, shared.Place = append(*names, name), cmp.Or(shared.Place, changed[file].name)
		}
	}
	d.restore(after)
	return d.share(shared)
}

func changedFiles(before, after snapshot) (changed []place) {
	for c, pending := range after.pending {
		for _, name := range slices.Sorted(maps.Keys(pending)) {
			if old, wasPending := before.pending[c][name]; !wasPending || !bytes.Equal(old, pending[name]) {
				changed = append(changed, place{c, name})
			}
		}
	}
	return changed
}

// changesBetween leaves the draft as it was before. An app that cannot be rendered may change, unless it is only a stand-in.
func (a *app) changesBetween(ctx context.Context, before, after snapshot, besides []*app) bool {
	was, err := a.renderWithout(ctx, besides)
	if err != nil {
		return a.title == ""
	}
	a.restore(after)
	defer a.restore(before)
	now, err := a.renderWithout(ctx, besides)
	return err != nil || !sameObjects(was, now)
}

// renderWithout is for an owner above some apps. It leaves out what leads to those, and what they render too.
func (a *app) renderWithout(ctx context.Context, below []*app) ([]built, error) {
	isTheirs := map[identity]bool{}
	for _, edited := range below {
		own, _ := edited.render(ctx) // Its own proof has the error.
		for _, b := range own {
			isTheirs[b.id] = true
		}
		for ; edited != nil; edited = edited.parent {
			isTheirs[edited.id] = true
		}
	}
	all, err := a.render(ctx)
	return slice.Without(all, func(b built) bool { return isTheirs[b.id] || b.isImagined && len(below) > 0 }), err
}

func sameObjects(a, b []built) bool {
	return slices.EqualFunc(a, b, func(a, b built) bool { return sameDocument(a.document, b.document) })
}

// distinctName says where an app is declared, if it has the name of one that is being edited.
func (a *app) distinctName(ctx context.Context) string {
	if a.parent != nil && slices.ContainsFunc(a.editing, func(edited *app) bool { return edited.descendsFrom(a.ref) }) {
		return fmt.Sprintf("%s of %s", a, a.whereDeclared(ctx))
	}
	return a.String()
}

// is also allows for another sighting of the same owner.
func (a *app) is(edited *app) bool {
	return a == edited || sameOwner(a.ref, edited.ref) && (a.isFromCluster || edited.parent != nil && a.parent == edited.parent)
}

// isAbove is true of an owner that deploys an edited app, at any remove.
func (a *app) isAbove(edited *app) bool {
	return edited.parent != nil && (a.is(edited.parent) || a.isAbove(edited.parent))
}

// share refuses to change other apps or, with the user's leave, notes which they are.
func (d *Draft) share(shared *SharedError) error {
	switch {
	case len(shared.Changed)+len(shared.Unproved) == 0:
		return nil
	case !d.acceptsShared:
		return shared
	case len(shared.Changed) > 0:
		d.note("%s is shared, so this also changes %s.", shared.Place, strings.Join(shared.Changed, ", "))
	}
	if len(shared.Unproved) > 0 {
		d.note("%s may be shared, so this may also change %s.", shared.Place, strings.Join(shared.Unproved, ", "))
	}
	return nil
}
