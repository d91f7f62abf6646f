package gitedit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// search looks for the one place that declares an object.
type search struct {
	// checkout is the one that is being searched.
	*checkout
	object v1alpha1.ObjectRef
	// A declaration that names the namespace wins over those that leave it to the engine.
	exact, loose []declaration
	// notes explain a search that finds nothing.
	notes []string
}

func (s *search) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

var (
	errAmbiguous = errors.New("it is declared more than once")
	errNoFolder  = errors.New("its record names no Git source, so there is no folder to look in")
)

// absentError is from a source that could be read, and does not have the object.
type absentError struct{ error }

// find looks in the sources that are not charts.
func (d *Draft) find(ctx context.Context, object v1alpha1.ObjectRef, sources []v1alpha1.Source) (declaration, error) {
	s := search{object: object}
	var searched []string
	seen := map[[2]string]bool{}
	for _, source := range sources {
		if source.Chart != "" || source.Helm != nil || len(sources) > 1 && source.Path == "" {
			continue // The last only lends files, such as Helm values, to another.
		}
		c, dir, err := d.folderOf(ctx, source)
		if err != nil {
			s.note("%v", err)
		} else if place := [2]string{c.top, dir}; !seen[place] {
			s.checkout, seen[place], searched = c, true, append(searched, dir)
			s.folder(dir)
		}
	}
	return s.result(searched)
}

// folder reads a source path as the engines do: a chart, an overlay, or a tree of manifests.
func (s *search) folder(top string) {
	err := s.walk(top, func(name string, isDir bool) error {
		switch {
		case !isDir:
			if isManifest(name) {
				s.file(name)
			}
			return nil
		case s.kustomizationIn(name) != "":
			s.overlay(name)
			return fs.SkipDir
		case s.exists(path.Join(name, "Chart.yaml")):
			s.note("%s is a Helm chart, but it is not known which values the app renders it with", name)
			return fs.SkipDir
		default:
			return nil
		}
	})
	if err != nil {
		s.note("%v", err)
	}
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func (s *search) file(name string) {
	content, err := s.read(name)
	if err != nil {
		if s.exists(name) {
			s.note("%v", err)
		}
		return
	}
	// Without its zero bytes, UTF-16 is recognised here and named below.
	if !bytes.Contains(bytes.ReplaceAll(content, []byte{0}, nil), []byte(s.object.Kind)) {
		return
	}
	file, err := yamledit.Parse(content)
	switch {
	case err != nil && bytes.Contains(content, []byte("{{")):
		s.note("%s is a template, which cannot be edited safely", name)
	case err != nil:
		s.note("cannot read %s: %v", name, err)
	default:
		for _, at := range objectsIn(file) {
			document, _ := at.In(file.Documents())
			s.consider(identify(document), &manifest{s.checkout, s.object, name, at, file.Line(at)})
		}
	}
}

func (s *search) overlay(dir string) {
	built, err := s.build(dir)
	if err != nil {
		s.note("%v", err)
		return
	}
	for _, resource := range built {
		s.consider(resource.id, &overlay{checkout: s.checkout, object: s.object, dir: dir, id: resource.id})
	}
}

func (s *search) consider(id identity, found declaration) {
	switch {
	case !id.hasNameOf(s.object):
	case id.namespace == s.object.Namespace || s.object.Namespace == "":
		s.exact = append(s.exact, found)
	case id.namespace == "":
		s.loose = append(s.loose, found)
	default:
		s.note("%s declares it for the namespace %s, not %s", found, id.namespace, s.object.Namespace)
	}
}

func (s *search) result(searched []string) (declaration, error) {
	found := s.exact
	if len(found) == 0 {
		found = s.loose
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, fmt.Errorf("%w, in %s and in %s; edit the right one by hand", errAmbiguous, found[0], found[1])
	case len(s.notes) > 0:
		return nil, errors.New(strings.Join(s.notes, "; also, "))
	case len(searched) == 0:
		return nil, errNoFolder
	default:
		return nil, absentError{fmt.Errorf("nothing in the folder %s declares it; check that %s is the right repository and branch",
			strings.Join(searched, " or "), s.name)}
	}
}

// objectsIn locates a file's documents, and the items of any List among them.
func objectsIn(file *yamledit.File) []yamledit.Location {
	var locations []yamledit.Location
	for i, document := range file.Documents() {
		if !strings.HasSuffix(textAt(document, "kind"), "List") || listAt(document, "items") == nil {
			locations = append(locations, yamledit.Location{i})
			continue
		}
		for j := range listAt(document, "items") {
			locations = append(locations, yamledit.Location{i, "items", j})
		}
	}
	return locations
}

// identity is what a manifest calls itself.
type identity struct {
	schema.GroupVersionKind
	namespace, name string
}

func identify(document any) identity {
	return identity{
		GroupVersionKind: schema.FromAPIVersionAndKind(textAt(document, "apiVersion"), textAt(document, "kind")),
		namespace:        textAt(document, "metadata", "namespace"),
		name:             textAt(document, "metadata", "name"),
	}
}

func (id identity) hasNameOf(object v1alpha1.ObjectRef) bool {
	return id.Group == object.Group && id.Kind == object.Kind && id.name == object.Name
}

func valueAt(value any, steps ...any) any {
	found, _ := yamledit.Location(steps).In(value)
	return found
}

func textAt(value any, steps ...any) string {
	text, _ := valueAt(value, steps...).(string)
	return text
}

func listAt(value any, steps ...any) []any {
	items, _ := valueAt(value, steps...).([]any)
	return items
}
