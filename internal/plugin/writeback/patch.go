// Package writeback has the verbs that take a change to Git: patch for a fix, and propose for an edit that was never made.
// The packages below it find the file, edit it and commit it.
package writeback

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/results"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
)

// Result is the result of patch and propose.
type Result struct {
	metav1.TypeMeta `json:",inline"`

	Items    []Item `json:"items"`
	Delivery `json:",inline"`

	// Records and Windows are set by Patch. Windows are those that the items come from.
	Records *windows.Records  `json:"-"`
	Windows []*windows.Window `json:"-"`
}

func newResult(items []Item) *Result {
	return &Result{TypeMeta: results.Kind("PatchList"), Items: append([]Item{}, items...), Delivery: newDelivery()}
}

// Patch brings the fixes that a target names to Git, but for the objects named in without.
// With an error, the result is nil or says what was done all the same.
func Patch(ctx context.Context, t *targets.Target, options Options, without []string) (*Result, error) {
	records, choices, err := t.Choices(ctx)
	if err != nil {
		return nil, err
	}
	// Whoever names an object or an app wants all of its changes in Git, whichever window they came under.
	if changed := targets.WithChanges(choices); len(changed) > 1 && t.Count() == 0 && !t.All {
		return nil, t.WhichOne("several windows have changes that are not in Git", records, changed, options.words())
	} else if len(changed) > 0 {
		choices = changed
	}
	chosen, changes := targets.Flatten(choices)
	if err := checkOneApp(t, changes, options.words()); err != nil {
		return nil, err
	}
	if err := locate(ctx, t.Session, changes, options.Writes()); err != nil {
		return nil, err
	}
	items, err := itemsOf(ctx, t, records, choices, changes)
	if err == nil {
		items, err = leaveOut(items, without)
	}
	if err != nil {
		return nil, err
	}
	result := newResult(items)
	if result.Records = records; len(items) == 0 {
		return result, nil
	}
	if result.Windows = chosen; !options.Writes() {
		return result, nil
	}

	w, err := openWriter(ctx, t.Session, options)
	if err != nil {
		return nil, err
	}
	defer w.workspace.Close(ctx)
	why := cause{windows: chosen}
	for _, change := range changes {
		why.fixedBy = append(why.fixedBy, change.By)
	}
	result.Delivery, err = w.deliver(ctx, items, why)
	if refusals, ok := errors.AsType[gitedit.RefusedError](err); ok {
		return nil, refused(t, options, w.refusalLines(refusals), items, without, refusals)
	}
	return result, err
}

func itemsOf(ctx context.Context, t *targets.Target, records *windows.Records, choices []targets.Choice, changes []*v1alpha1.Change) (items []Item, err error) {
	for _, object := range records.Objects(ctx, t.Client, changes) {
		item, err := patchFor(object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.Ref, err)
		}
		if len(item.Changes) > 0 {
			items = append(items, item)
		}
	}
	created, err := createdItems(ctx, t, choices, items)
	return append(items, created...), err
}

func checkOneApp(t *targets.Target, changes []*v1alpha1.Change, flags []string) error {
	app := t.NamedApp()
	var namespaces []string
	for _, change := range changes {
		if app.Is(change.Owner) && !slices.Contains(namespaces, change.Owner.Namespace) {
			namespaces = append(namespaces, change.Owner.Namespace)
		}
	}
	if len(namespaces) < 2 {
		return nil
	}
	var commands []string
	for _, namespace := range namespaces {
		commands = append(commands, t.Gitonly(t.Namespace, t.Verb, append([]string{"--app", namespace + "/" + app.Name}, flags...)...))
	}
	return targets.WhichApp(app, commands)
}
