package writeback

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
)

// leaveOut takes out what --without names: an object as KIND/NAME, or one of its fields as KIND/NAME:FIELD.
func leaveOut(items []Item, names []string) ([]Item, error) {
	for _, name := range names {
		i := slices.IndexFunc(items, func(item Item) bool { _, isNamed := fieldOf(item, name); return isNamed })
		if i < 0 {
			return nil, fmt.Errorf("--without %s names none of the changed objects; write it as KIND/NAME, such as configmap/scratch", name)
		}
		field, _ := fieldOf(items[i], name)
		if field == "" || items[i].request == nil {
			items = slices.DeleteFunc(items, func(item Item) bool { other, isNamed := fieldOf(item, name); return isNamed && other == field })
			continue
		}
		request := *items[i].request
		request.Live = runtime.DeepCopyJSON(request.Live)
		request.Edits = slice.Without(request.Edits, func(edit handedit.Edit) bool {
			isNamed := field == edit.Path.String() || field == shortName(edit.Path)
			if isNamed {
				edit.Path.Set(request.Live, runtime.DeepCopyJSONValue(edit.Before), edit.Position)
			}
			return isNamed
		})
		if len(request.Edits) == len(items[i].request.Edits) {
			return nil, fmt.Errorf("--without %s names none of that object's changed fields; kubectl gitonly status lists them", name)
		}
		var err error
		if items[i], err = itemFor(request); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(items, func(item Item) bool { return len(item.Changes) == 0 }), nil
}

// fieldOf is empty if a name is that of the whole object.
func fieldOf(item Item, name string) (field string, isNamed bool) {
	for _, object := range []string{item.Object.TypeAndName(), item.Object.Kind + "/" + item.Object.Name} {
		if len(name) >= len(object) && strings.EqualFold(name[:len(object)], object) {
			if field, hasField := strings.CutPrefix(name[len(object):], ":"); hasField || field == "" {
				return field, true
			}
		}
	}
	return "", false
}

// shortName is the last step of a path, or the name of the item that a value belongs to: DB_PASSWORD for env[DB_PASSWORD].value.
func shortName(path fields.Path) string {
	if last := len(path) - 1; last > 0 && path[last].Field == "value" && path[last-1].Key != "" {
		path = path[:last]
	}
	last := path[len(path)-1]
	name, _ := last.KeyFields()["name"].(string)
	return cmp.Or(name, last.Field, path.String())
}

// refusedNames are what to give --without so that the rest is written. Of an object with credentials, only those fields stay behind.
func refusedNames(items []Item, refusals gitedit.RefusedError) (names []string, hasRest bool) {
	for _, item := range slice.Where(items, func(item Item) bool { return item.request != nil }) {
		i := slices.IndexFunc(refusals, func(refusal gitedit.Refusal) bool { return refusal.Object == item.Object })
		secret := slice.Where(item.request.Edits, func(edit handedit.Edit) bool { return credential.In(edit.Path.String(), edit.After) })
		switch {
		case i < 0:
			hasRest = true
		case !errors.As(refusals[i].Reason, new(gitedit.CredentialError)) || len(secret) == len(item.request.Edits):
			names = append(names, item.Object.TypeAndName())
		default:
			hasRest = true
			for _, edit := range secret {
				names = append(names, item.Object.TypeAndName()+":"+shortName(edit.Path))
			}
		}
	}
	return names, hasRest
}

// refused adds the next steps to the lines that say why.
func refused(t *targets.Target, options Options, lines []string, items []Item, without []string, refusals gitedit.RefusedError) error {
	if names, hasRest := refusedNames(items, refusals); hasRest {
		words := slices.Concat(t.Words(), session.Switch("--all", t.All), options.words(), []string{"--without", strings.Join(slices.Concat(without, names), ",")})
		lines = append(lines, "To write the rest:", "  "+t.Gitonly(t.Namespace, t.Verb, words...))
	}
	return errors.New(strings.Join(append(lines, "To see the change and make it by hand, leave out --write, --commit and --push."), "\n"))
}
