package cli

import (
	"maps"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/results"
)

// listing says lines under the name of their object, which it gives once.
type listing struct {
	*printer
	object v1alpha1.ObjectRef
}

func (l *listing) add(object v1alpha1.ObjectRef, format string, args ...any) {
	if !object.SameName(l.object) {
		l.object = object
		l.say("  %s", object)
	}
	l.say("    "+format, args...)
}

// listOutcomes says which fields a verb has written, and which it could not, under a heading each.
func listOutcomes(p *printer, doneHeading string, done []results.Field, failedHeading string, failed []results.Failure) {
	if len(done) > 0 {
		p.say("%s", doneHeading)
	}
	lines := listing{printer: p}
	for _, field := range done {
		lines.add(field.Object, "%s", field.Summary)
	}
	if len(failed) > 0 {
		p.say("%s", failedHeading)
	}
	lines = listing{printer: p}
	for _, field := range failed {
		lines.add(field.Object, "%s", field.Summary)
		p.say("      %s", field.Reason)
	}
}

// listCreated says which objects were created, under a heading, and how to delete them.
func listCreated(p *printer, indent, heading string, created []v1alpha1.CreatedObject) {
	if len(created) == 0 {
		return
	}
	p.say("%s%s", indent, heading)
	byNamespace := map[string][]string{}
	for _, object := range created {
		if object.Unconfirmed {
			p.say("%s  %s  (unconfirmed: nothing on it shows whether a person or a controller made it)", indent, object.Object)
			continue
		}
		if object.By != "" {
			p.say("%s  %s  (by %s)", indent, object.Object, object.By)
		} else {
			p.say("%s  %s", indent, object.Object)
		}
		byNamespace[object.Object.Namespace] = append(byNamespace[object.Object.Namespace], object.Object.TypeAndName())
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		p.say("%sIf they are not needed:  %s", indent, p.Kubectl(namespace, append([]string{"delete"}, byNamespace[namespace]...)...))
	}
}

const createdHeading = "Created by hand while the window was open, by you or anyone else. No sync removes these:"

// exitCodeFor is nil if nothing failed.
func exitCodeFor(failed []results.Failure) error {
	if len(failed) > 0 {
		return exitCode(1)
	}
	return nil
}
