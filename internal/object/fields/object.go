package fields

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gitonly.dev/gitonly/internal/object/jsonview"
)

// LastApplied is the annotation in which a client-side apply keeps the manifest.
const LastApplied = corev1.LastAppliedConfigAnnotation

// Object is a Kubernetes object, read in place. Like its Value, it is not safe for concurrent use.
type Object struct {
	*jsonview.Value

	managers    []Manager
	lastApplied *Object
	// items indexes the lists that have been searched, so that n lookups do not cost n².
	items map[*jsonview.Value]map[string]*jsonview.Value
}

// NewObject wraps a value. For a nil value, the object has no fields.
func NewObject(value *jsonview.Value) *Object { return &Object{Value: value} }

// ObjectFrom encodes an unstructured or typed object.
func ObjectFrom(object any) (*Object, error) {
	value, err := jsonview.From(object)
	return NewObject(value), err
}

// CreatedAt is zero for an object that has not been stored.
func (o *Object) CreatedAt() time.Time {
	at, _ := time.Parse(time.RFC3339, o.Get("metadata", "creationTimestamp").Text())
	return at
}

// Detached copies an object out of a request's body, which is wiped when the request ends.
func (o *Object) Detached() *Object {
	value, _ := jsonview.Parse(strings.Clone(o.Raw())) // It has been parsed before, or has no value.
	return NewObject(value)
}

// Unstructured is a copy of the object that can be edited.
func (o *Object) Unstructured() map[string]any {
	object, _ := o.Decode().(map[string]any)
	return object
}

// Annotation is the value of an annotation, or empty.
func (o *Object) Annotation(key string) string { return o.Get("metadata", "annotations", key).Text() }

// Label is the value of a label, or empty.
func (o *Object) Label(key string) string { return o.Get("metadata", "labels", key).Text() }

// Terminating reports whether the object's deletion has begun.
func (o *Object) Terminating() bool { return o.Get("metadata", "deletionTimestamp") != nil }

// HasParent reports whether another object owns this one, as a Deployment owns its ReplicaSets.
func (o *Object) HasParent() bool { return len(o.Get("metadata", "ownerReferences").Members()) > 0 }

// LastApplied is the manifest of the last client-side apply. Its Value is nil if there is none.
func (o *Object) LastApplied() *Object {
	if o.lastApplied == nil {
		manifest, _ := jsonview.Parse(o.Annotation(LastApplied))
		o.lastApplied = NewObject(manifest)
	}
	return o.lastApplied
}

// At is the value of a field, or nil.
func (o *Object) At(path Path) *jsonview.Value {
	value := o.Value
	for _, step := range path {
		if step.Key == "" {
			value = value.Get(step.Field)
		} else {
			value = o.item(value, step)
		}
	}
	return value
}

func (o *Object) item(list *jsonview.Value, step Step) *jsonview.Value {
	if !list.IsList() {
		return nil
	}
	index, indexed := o.items[list]
	if !indexed {
		keyNames := keysOf(step.key())
		index = map[string]*jsonview.Value{}
		for item := range list.Items() {
			index[keyOf(item, keyNames)] = item
		}
		if o.items == nil {
			o.items = map[*jsonview.Value]map[string]*jsonview.Value{}
		}
		o.items[list] = index
	}
	if item := index[step.Key]; item != nil {
		return item
	}
	// A manifest may leave out a key that has a default, such as a port's protocol.
	key := step.key()
	keyNames := keysOf(key)
	for i := range keyNames {
		if item := index[keyOf(key, slices.Delete(slices.Clone(keyNames), i, i+1))]; item != nil && len(keyNames) > 1 {
			return item
		}
	}
	return nil
}

func keysOf(object *jsonview.Value) []string {
	members := object.Members()
	keys := make([]string, len(members))
	for i := range members {
		keys[i] = members[i].Key
	}
	return keys
}

// keyOf writes the Key of the Step that leads to item.
func keyOf(item *jsonview.Value, keyNames []string) string {
	key := append(make([]byte, 0, 64), '{')
	for _, name := range keyNames {
		if value := item.Get(name); value != nil {
			if len(key) > 1 {
				key = append(key, ',')
			}
			key = append(append(strconv.AppendQuote(key, name), ':'), value.Raw()...)
		}
	}
	return string(append(key, '}'))
}
