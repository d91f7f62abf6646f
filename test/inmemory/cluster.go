// Package inmemory is a small API server with no socket, for tests of what the plugin prints. Each write goes through
// the guard's own admission.Evaluate and breakglass.Apply. What the product does to a real cluster is tested in test/e2e.
package inmemory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/internal/object/fields"
)

type object = unstructured.Unstructured

// Cluster is safe for concurrent use, but its exported fields are not.
type Cluster struct {
	// GuardIsDown makes people's writes to managed objects fail as they do at the validating webhook.
	GuardIsDown bool

	t       *testing.T
	mutex   sync.Mutex
	objects map[key]*object
	// removed are the resources whose CRDs have been deleted.
	removed []string
	version int
}

type key struct{ resource, namespace, name string }

// New has the objects of some YAML documents.
func New(t *testing.T, documents string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, objects: map[key]*object{}}
	c.Put(documents)
	return c
}

// Put stores the objects of some YAML documents as a month old, and no guard sees that. An object that exists is patched. One that has
// Argo CD's mark gets the last-applied annotation that a sync would leave.
func (c *Cluster) Put(documents string) {
	c.t.Helper()
	for document := range strings.SplitSeq(documents, "\n---\n") {
		encoded, err := yaml.YAMLToJSON([]byte(document))
		c.must(err)
		if string(encoded) == "null" {
			continue
		}
		given := c.decode(encoded)
		if old := c.objects[keyOf(given)]; old != nil {
			given = c.patched(old, encoded)
		} else if annotations := given.GetAnnotations(); annotations["argocd.argoproj.io/tracking-id"] != "" {
			annotations[fields.LastApplied] = string(encoded)
			given.SetAnnotations(annotations)
		}
		given.SetCreationTimestamp(metav1.NewTime(time.Now().AddDate(0, -1, 0)))
		c.store(given)
	}
}

// Remove deletes an object or, with no name, stops serving a resource.
func (c *Cluster) Remove(resource, namespace, name string) {
	if delete(c.objects, key{resource, namespace, name}); name == "" {
		c.removed = append(c.removed, resource)
	}
}

func (c *Cluster) store(o *object) {
	c.version++
	o.SetResourceVersion(strconv.Itoa(c.version))
	if at := keyOf(o); o.GetUID() == "" {
		o.SetUID(types.UID(fmt.Sprintf("uid-of-%s-%s", at.resource, at.name)))
	}
	if created := o.GetCreationTimestamp(); created.IsZero() {
		o.SetCreationTimestamp(metav1.NewTime(time.Now()))
	}
	c.objects[keyOf(o)] = o
}

func keyOf(o *object) key { return key{resourceOf(o.GetKind()).Name, o.GetNamespace(), o.GetName()} }

// all is in a fixed order.
func (c *Cluster) all() []*object {
	var all []*object
	for _, at := range slices.SortedFunc(maps.Keys(c.objects), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	}) {
		all = append(all, c.objects[at])
	}
	return all
}

func (c *Cluster) decode(encoded []byte) *object {
	c.t.Helper()
	decoded := &object{}
	c.must(runtime.DecodeInto(unstructured.UnstructuredJSONScheme, encoded, decoded))
	return decoded
}

func (c *Cluster) encode(value any) []byte {
	encoded, err := json.Marshal(value)
	c.must(err)
	return encoded
}

// must panics, since a request may be served on another goroutine than the test's.
func (c *Cluster) must(err error) {
	if err != nil {
		panic(fmt.Errorf("%s: %w", c.t.Name(), err))
	}
}
