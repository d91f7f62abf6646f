// Package catalog keeps small digests of the objects that a verdict depends on, so that judging a
// write needs no call to the API server. The guard fills it by watching, and the plugin by listing.
package catalog

import (
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Key identifies an object, whatever its version.
type Key struct{ Group, Kind, Namespace, Name string }

// KeyOf is the key of a referenced object.
func KeyOf(object v1alpha1.ObjectRef) Key {
	return Key{Group: object.Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
}

// Topic is a hash that stands for something by which digests are looked up, such as an object that an owner lists.
type Topic uint64

var seed = maphash.MakeSeed()

// TopicOf hashes any comparable value.
func TopicOf[T comparable](subject T) Topic { return Topic(maphash.Comparable(seed, subject)) }

// Indexed is a digest that About can find.
type Indexed interface{ Topics() []Topic }

// Kind is a kind of object to keep.
type Kind struct {
	Group, Kind, Resource string
	// Versions are tried in order, and then any other that the API server has for a custom kind.
	Versions []string
	// Custom kinds are served only while their CRD is installed.
	Custom bool
	// MetadataOnly spares the API server from sending the rest.
	MetadataOnly bool
	// OnlyName narrows the kind to the objects of one name.
	OnlyName string
	// Digest returns what to keep. It must not retain the object.
	Digest func(*fields.Object) any
}

// Key identifies an object of this kind.
func (k Kind) Key(namespace, name string) Key {
	return Key{Group: k.Group, Kind: k.Kind, Namespace: namespace, Name: name}
}

// Is reports whether an object is of this kind.
func (k Kind) Is(object v1alpha1.ObjectRef) bool {
	return object.Group == k.Group && object.Kind == k.Kind
}

func (k Kind) groupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// Catalog is safe for concurrent use. Digests are shared, and never changed once they are in it.
type Catalog struct {
	// OnChange, if set before the catalog is filled, hears of each digest that is set. Nil stands for a removal. It must not call the catalog.
	OnChange func(key Key, digest any)

	mutex   sync.RWMutex
	digests map[Key]any
	topics  index
	// served holds the version in which each kind was last listed.
	served map[schema.GroupKind]schema.GroupVersionResource
}

// New returns an empty catalog.
func New() *Catalog {
	return &Catalog{
		digests: map[Key]any{},
		topics:  index{first: map[Topic]Indexed{}, later: map[Topic][]Indexed{}},
		served:  map[schema.GroupKind]schema.GroupVersionResource{},
	}
}

// Get returns an object's digest, or the zero value.
func Get[T any](c *Catalog, key Key) T {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	digest, _ := c.digests[key].(T)
	return digest
}

// About returns the digests of one type that have a topic.
func About[T Indexed](c *Catalog, topic Topic) []T {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	var found []T
	if typed, ok := c.topics.first[topic].(T); ok {
		found = append(found, typed)
	}
	for _, digest := range c.topics.later[topic] {
		if typed, ok := digest.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// All returns every digest of one type, in no order. It reads the whole catalog, so it is not for the request path.
func All[T any](c *Catalog) []T {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	var found []T
	for _, digest := range c.digests {
		if typed, ok := digest.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// Serves tells where the API server serves the key's kind, once all objects of that kind are in the catalog.
func (c *Catalog) Serves(key Key) (schema.GroupVersionResource, bool) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	resource, ok := c.served[schema.GroupKind{Group: key.Group, Kind: key.Kind}]
	return resource, ok
}

// Add keeps an object if it is of one of the kinds, which then counts as served.
func (c *Catalog) Add(kinds []Kind, object *fields.Object) {
	version, _ := schema.ParseGroupVersion(object.Get("apiVersion").Text())
	namespace, name := object.Get("metadata", "namespace").Text(), object.Get("metadata", "name").Text()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, kind := range kinds {
		if kind.Group == version.Group && kind.Kind == object.Get("kind").Text() && (kind.OnlyName == "" || kind.OnlyName == name) {
			c.set(kind.Key(namespace, name), kind.Digest(object))
			c.served[kind.groupKind()] = version.WithResource(kind.Resource)
		}
	}
}

// put replaces a digest, or removes it if digest is nil.
func (c *Catalog) put(key Key, digest any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.set(key, digest)
}

// replace swaps all digests of a kind at once. An empty version marks the kind as not served.
func (c *Catalog) replace(kind Kind, version string, digests map[Key]any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for key := range c.digests {
		if key.Group == kind.Group && key.Kind == kind.Kind && digests[key] == nil {
			c.set(key, nil)
		}
	}
	for key, digest := range digests {
		c.set(key, digest)
	}
	if version == "" {
		delete(c.served, kind.groupKind())
	} else {
		c.served[kind.groupKind()] = kind.in(version)
	}
}

func (c *Catalog) set(key Key, digest any) {
	if c.OnChange != nil {
		c.OnChange(key, digest)
	}
	if old, ok := c.digests[key].(Indexed); ok {
		for _, topic := range old.Topics() {
			c.topics.remove(topic, old)
		}
	}
	if digest == nil {
		delete(c.digests, key)
		return
	}
	c.digests[key] = digest
	if indexed, ok := digest.(Indexed); ok {
		for _, topic := range indexed.Topics() {
			c.topics.add(topic, indexed)
		}
	}
}
