package incident

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/slice"
)

// WindowList is the result of status. The other verbs that list windows fill in only Items.
type WindowList struct {
	metav1.TypeMeta `json:",inline"`

	// NoGuard says how it is known that no guard answers. The records may then be out of date.
	NoGuard string           `json:"noGuard,omitempty"`
	Items   []results.Window `json:"items"`
	// Lost are the fixes that ended in the last day without reaching Git.
	Lost []Loss `json:"lost"`
	// Leftovers were created by hand during windows that ended in the last day, and that are settled otherwise.
	Leftovers []v1alpha1.CreatedObject `json:"leftovers,omitempty"`

	// OnHub is what the hub that --owner-context names says of the objects whose owners the guard cannot see.
	OnHub []SeenOnHub `json:"onHub,omitempty"`

	Records *windows.Records `json:"-"`
	// Accidents have ended and settled although nobody closed them.
	Accidents []*windows.Window `json:"-"`
	// Syncs has a merge patch that starts a sync, for each owner whose sync would settle a change and that the user may patch.
	Syncs map[v1alpha1.OwnerRef]string `json:"-"`
}

// Loss is a fix that ended without reaching Git. Window is its record, as NAMESPACE/NAME.
type Loss struct {
	results.Change `json:",inline"`

	Window string `json:"window"`

	Recorded windows.Loss `json:"-"`
}

// NewWindowList has no losses.
func NewWindowList(items ...results.Window) *WindowList {
	return &WindowList{TypeMeta: results.Kind("WindowList"), Items: append([]results.Window{}, items...), Lost: []Loss{}}
}

// Status lists the open windows that a target names, and then the unsettled ones.
func Status(ctx context.Context, t *targets.Target) (*WindowList, error) {
	if t.AllNamespaces && (t.Count() > 0 || t.WindowName != "") {
		return nil, errors.New("-A shows every window, so leave it out to name one")
	}
	current, err := readState(ctx, t)
	if err != nil {
		return nil, err
	}
	records := current.records
	isOpen := func(window *windows.Window) bool { return window.OpenAt(records.Now) }
	shown := slices.Concat(slice.Where(current.windows, isOpen), slice.Without(current.windows, isOpen))

	list := NewWindowList()
	list.Records, list.Accidents, list.Syncs = records, current.accidents, map[v1alpha1.OwnerRef]string{}
	list.NoGuard = whyNoGuard(ctx, t.Session, shown, records.Now)
	for _, window := range shown {
		item := results.NewWindow(records, window)
		if list.NoGuard != "" {
			markLive(ctx, t.Session, records, window, &item)
		}
		item.Created = createdUnder(ctx, t.Session, window)
		list.Items = append(list.Items, item)
		seen, err := askHub(ctx, t.Session, window)
		if err != nil {
			return nil, err
		}
		list.OnHub = append(list.OnHub, seen...)
		for _, owner := range AwaitingSync(window) {
			list.Syncs[owner] = syncPatch(ctx, t.Session, owner)
		}
	}
	for _, loss := range current.losses {
		list.Lost = append(list.Lost, Loss{results.NewChange(records, loss.Change), loss.Window.Namespace + "/" + loss.Window.Name, loss})
	}
	list.Leftovers, err = leftovers(ctx, t, records, list.Items)
	return list, err
}

// leftovers leaves out what is listed under a window that is shown. For the whole cluster, it would have too many namespaces to search.
func leftovers(ctx context.Context, t *targets.Target, records *windows.Records, shown []results.Window) ([]v1alpha1.CreatedObject, error) {
	if t.AllNamespaces {
		return nil, nil
	}
	settled, err := settledWindows(ctx, t, records)
	return slices.DeleteFunc(createdUnder(ctx, t.Session, settled...), func(object v1alpha1.CreatedObject) bool {
		return slices.ContainsFunc(shown, func(window results.Window) bool { return lists(window.Created, object) })
	}), err
}

// AwaitingSync lists the owners of a window's changes that are in sync at a new commit. Their engine then
// writes nothing, so the guard has not seen whether that commit has the fix.
func AwaitingSync(window *windows.Window) (owners []v1alpha1.OwnerRef) {
	for _, change := range windows.Outstanding(window) {
		if change.Evidence.AwaitingSync && change.Owner != nil && engines.RecomparerOf(*change.Owner) != nil && !slices.Contains(owners, *change.Owner) {
			owners = append(owners, *change.Owner)
		}
	}
	return owners
}

// syncPatch is empty if the user may not send it.
func syncPatch(ctx context.Context, s *session.Session, owner v1alpha1.OwnerRef) string {
	ref := engines.ObjectOf(owner)
	ref.Version = engines.KindOf(owner).Versions[0]
	object, err := byref.Read(ctx, s.Client, ref)
	if err != nil || !s.May(ctx, session.ToEdit(ref)) {
		return ""
	}
	return engines.RecomparerOf(owner).SyncPatch(object)
}
