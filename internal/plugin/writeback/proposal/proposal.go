// Package proposal reads objects as someone would like them to be, and tells how they differ from the live ones.
package proposal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/gitedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

const (
	largestInput = 16 << 20
	howToPipe    = "pipe in the output of a kubectl command with --dry-run=server -o yaml"
)

// Read takes YAML or JSON from a file or, for "-", from input: one object, several, or a List.
func Read(name string, input io.Reader) ([]*unstructured.Unstructured, error) {
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	// PowerShell saves what it redirects as UTF-16.
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), largestInput+1))
	if err == nil && len(content) > largestInput {
		err = fmt.Errorf("it is larger than %d MiB", largestInput>>20)
	}
	var objects []*unstructured.Unstructured
	if err == nil {
		objects, err = parse(content)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	return objects, nil
}

func parse(content []byte) ([]*unstructured.Unstructured, error) {
	file, err := yamledit.Parse(separated(content))
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for documents := slices.Clone(file.Documents()); len(documents) > 0; documents = documents[1:] {
		members, _ := documents[0].(map[string]any)
		object := &unstructured.Unstructured{Object: members}
		switch items, isList := members["items"].([]any); {
		case documents[0] == nil:
		case isList && object.GetName() == "":
			documents = append(documents, items...)
		case object.GetKind() == "" || object.GetAPIVersion() == "" || object.GetName() == "":
			return nil, errors.New("it has something with no apiVersion, kind or name; " + howToPipe)
		default:
			if err := checkFields(object); err != nil {
				return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
			}
			objects = append(objects, object)
		}
	}
	if len(objects) == 0 {
		return nil, errors.New("it has no object; " + howToPipe)
	}
	return objects, nil
}

// separated puts YAML's separator between objects, which some kubectl verbs print one after another without it.
func separated(content []byte) []byte {
	var text strings.Builder
	isInObject := false
	for line := range strings.Lines(string(content)) {
		startsObject := strings.HasPrefix(line, "apiVersion:") || strings.TrimRight(line, "\r\n") == "{"
		if startsObject && isInObject {
			text.WriteString("---\n")
		}
		isInObject = startsObject || isInObject && !strings.HasPrefix(line, "---")
		text.WriteString(line)
	}
	return []byte(text.String())
}

// checkFields catches a value of the wrong type in one of Kubernetes' own kinds.
func checkFields(object *unstructured.Unstructured) error {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return nil //nolint:nilerr // Only the API server knows a custom resource's fields.
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}

// CheckFresh refuses a proposal that was not made from the live object, since the difference would undo what it lacks.
func CheckFresh(live, proposed *unstructured.Unstructured) error {
	changesSpec := slices.ContainsFunc(Edits(live, proposed), func(edit handedit.Edit) bool { return !edit.Path.Under("metadata") })
	// A write to the status changes the resourceVersion, and not the generation.
	sameSpec := live.GetGeneration() > 0 && (proposed.GetGeneration() == live.GetGeneration()+1 || proposed.GetGeneration() == live.GetGeneration() && !changesSpec)
	switch {
	case proposed.GetUID() == "":
		return errors.New("it exists already, and this is a manifest, which lacks what the server filled in. Pipe it through kubectl apply -f - --dry-run=server -o yaml")
	case proposed.GetUID() != live.GetUID() || proposed.GetResourceVersion() != live.GetResourceVersion() && !sameSpec:
		return errors.New("it has changed in the cluster since this copy was made; make the copy again")
	default:
		return nil
	}
}

// Edits are the differences that Git should take.
func Edits(live, proposed *unstructured.Unstructured) []handedit.Edit {
	before, err1 := fields.ObjectFrom(live.Object)
	after, err2 := fields.ObjectFrom(proposed.Object)
	if err1 != nil || err2 != nil {
		return nil // Both were decoded from JSON or YAML.
	}
	var edits []handedit.Edit
	for _, change := range fields.Diff(before, after) {
		key, isKey := change.Path.MetadataKey()
		if change.Path.Under("metadata") && (!isKey || gitedit.IsServerAnnotation(key) || handmade.IsMark(key)) {
			continue
		}
		edit := handedit.Edit{Path: change.Path, Before: change.Old.Decode(), After: change.New.Decode(), Position: change.Position}
		if edit.After != nil {
			edit.Position = edit.Path.Position(proposed.Object)
		}
		edits = append(edits, edit)
	}
	return edits
}
