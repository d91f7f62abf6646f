package gitedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
	"gitonly.dev/gitonly/internal/plugin/writeback/helm"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
)

// Repositories gives the top folders of checkouts.
type Repositories interface {
	// Checkout may be changed. For a source with no URL, it is the one that the user named.
	// Its error wraps ErrElsewhere if the source is in a repository that is not to be changed.
	Checkout(ctx context.Context, source v1alpha1.Source) (string, error)
	// Copy is only read.
	Copy(ctx context.Context, source v1alpha1.Source) (string, error)
	// Follows reports whether a source may deploy what is merged from a checkout.
	Follows(dir string, source v1alpha1.Source) bool
}

// ErrElsewhere says that a source is not in the checkout that the user named.
var ErrElsewhere = errors.New("another repository")

// Cluster is read with the user's own rights.
type Cluster interface {
	Get(ctx context.Context, object v1alpha1.ObjectRef) (map[string]any, error)
	// List takes a group, a kind, and a namespace or none.
	List(ctx context.Context, kind v1alpha1.ObjectRef, labels map[string]string) ([]map[string]any, error)
	// Capabilities are what a chart may ask of the cluster.
	Capabilities() (kubeVersion string, apiVersions []string)
}

// Options say where to work, and what the user accepts.
type Options struct {
	Repositories Repositories
	Cluster      Cluster
	// Progress is told of slow steps.
	Progress func(step string)
	// Folder is the one that an artifact is built from.
	Folder string
	// AllowSideEffects accepts a Helm value that changes more than the fix.
	AllowSideEffects bool
	// PostRenderer puts in a HelmRelease's postRenderers what no value can give.
	PostRenderer bool
	// Shared accepts an edit that changes other apps too, where the app has no place of its own.
	Shared bool
}

// Draft is changes to checkouts that stay in memory until Save.
type Draft struct {
	Values []Value
	// Notes are what a reviewer must know.
	Notes []string
	// LeftOut are objects that could not be added or removed. They do not keep edits from being made.
	LeftOut []Refusal

	options   Options
	checkouts map[string]*checkout
	unknowns  *expand.Unknowns
	// version names the pending changes, and versions counts all that there have been.
	version, versions int

	// own are the apps that requests are about, with the owners above them. editing are those that are being changed now.
	own     []*app
	editing []*app
	// edited has each app that an edit has gone through, such as a parent that declares the changed manifest.
	edited     []*app
	neighbours []protocol.Origin
	// acceptsShared is set once no place of the app's own has been found.
	acceptsShared bool
	// isExact is set where all that an app renders matters, and not only what an edit changes.
	isExact bool

	caches
}

// caches spare repeated work. None depends on what is pending, unless its key says so.
type caches struct {
	resolved  map[string]*app
	standIns  map[string]*app
	fleets    memo[[3]int, []*app]
	objects   memo[v1alpha1.ObjectRef, map[string]any]
	lists     memo[v1alpha1.ObjectRef, []map[string]any]
	builds    memo[string, []built]
	downloads memo[string, []byte]
	charts    memo[string, helm.Chart]
	renderers memo[string, *helm.Renderer]
	releases  memo[string, []helm.Object]
}

// memo remembers what was worked out for each key, errors too.
type memo[K comparable, V any] map[K]struct {
	value V
	err   error
}

func (m *memo[K, V]) get(key K, work func() (V, error)) (V, error) {
	result, isKnown := (*m)[key]
	if !isKnown {
		result.value, result.err = work()
		if *m == nil {
			*m = memo[K, V]{}
		}
		(*m)[key] = result
	}
	return result.value, result.err
}

func newDraft(options Options) *Draft {
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	return &Draft{
		options: options, checkouts: map[string]*checkout{}, unknowns: expand.NewUnknowns(),
		caches: caches{resolved: map[string]*app{}, standIns: map[string]*app{}},
	}
}

// Prepare works out the changes. Those that are there already change no file. The caller must Close the draft.
func Prepare(ctx context.Context, options Options, requests []Request) (*Draft, error) {
	d := newDraft(options)
	if refusals := d.editAll(ctx, requests); len(refusals) > 0 {
		d.Close()
		for i, refusal := range refusals {
			refusals[i].Reason = namedError{refusal.Reason, d.unknowns}
		}
		return nil, cmp.Or[error](ctx.Err(), refusals)
	}
	var written []Request
	for _, request := range requests {
		err := UnfitForGit(request)
		if err == nil && (request.Create || request.Delete) {
			a := d.appFor(ctx, request)
			err = a.change(func() error {
				if request.Create {
					return a.create(ctx, request)
				}
				return a.remove(ctx, request.Object)
			})
		}
		if err != nil {
			d.LeftOut = append(d.LeftOut, Refusal{request.Object, namedError{err, d.unknowns}})
		} else {
			written = append(written, request)
		}
	}
	d.noteReferences(ctx, written)
	d.noteAutomation()
	return d, nil
}

// namedError shows unknown values as the variables that they stand for.
type namedError struct {
	error
	unknowns *expand.Unknowns
}

func (e namedError) Error() string { return e.unknowns.Named(e.error.Error()) }

func (e namedError) Unwrap() error { return e.error }

func (d *Draft) editAll(ctx context.Context, requests []Request) (refusals RefusedError) {
	var apps []*app
	batches := map[*app][]Request{}
	for _, request := range slice.Where(requests, func(request Request) bool { return len(request.Edits) > 0 }) {
		if err := UnfitForGit(request); err != nil {
			refusals = append(refusals, Refusal{request.Object, err})
			continue
		}
		a := d.appFor(ctx, request)
		if batches[a] = append(batches[a], request); len(batches[a]) == 1 {
			apps = append(apps, a)
		}
	}
	for _, a := range apps {
		failed, _ := errors.AsType[RefusedError](a.change(func() error { return a.edit(ctx, batches[a]).orNil() }))
		refusals = append(refusals, failed...)
	}
	return refusals
}

// state changes whenever what an app renders may have.
type state struct{ version, learned int }

func (d *Draft) state() state { return state{d.version, d.unknowns.Learned()} }

// snapshot is all that an attempt can change.
type snapshot struct {
	version int
	values  []Value
	notes   []string
	pending map[*checkout]map[string][]byte
}

func (d *Draft) snapshot() snapshot {
	s := snapshot{d.version, slices.Clip(d.Values), slices.Clip(d.Notes), map[*checkout]map[string][]byte{}}
	for _, c := range d.checkouts {
		s.pending[c] = c.pending
	}
	return s
}

func (d *Draft) restore(s snapshot) {
	d.version, d.Values, d.Notes = s.version, s.values, s.notes
	for _, c := range d.checkouts {
		c.pending = s.pending[c]
	}
}

func (d *Draft) note(format string, args ...any) {
	if note := d.unknowns.Named(fmt.Sprintf(format, args...)); !slices.Contains(d.Notes, note) {
		d.Notes = append(d.Notes, note)
	}
}

// get reads an object of the cluster once.
func (d *Draft) get(ctx context.Context, object v1alpha1.ObjectRef) (map[string]any, error) {
	return d.objects.get(object, func() (map[string]any, error) {
		live, err := d.options.Cluster.Get(ctx, object)
		if err != nil {
			return nil, err
		}
		return asMap(yamledit.Normalize(live)), nil
	})
}

// Save writes the changes.
func (d *Draft) Save() ([]File, error) {
	var files []File
	for _, dir := range slices.Sorted(maps.Keys(d.checkouts)) {
		saved, err := d.checkouts[dir].save()
		if files = append(files, saved...); err != nil {
			return files, err
		}
	}
	return files, nil
}

// Restore takes back a Save.
func (d *Draft) Restore() error {
	var errs []error
	for _, c := range d.checkouts {
		errs = append(errs, c.restore())
	}
	return errors.Join(errs...)
}

// Close releases the checkouts, and removes the copies of charts.
func (d *Draft) Close() {
	for _, c := range d.checkouts {
		c.close()
	}
	for _, renderer := range d.renderers {
		if renderer.err == nil {
			renderer.value.Close()
		}
	}
}
