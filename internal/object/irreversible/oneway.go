// Package irreversible knows the changes to Kubernetes' own kinds that the API server lets nobody undo.
//
// If an engine tried to undo one, its sync would fail, and with force it would delete the object. So such
// a change stays held after its window. The package crd beneath this one does the same for custom resources.
package irreversible

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Update is a change of one field of a stored object. Nil stands for an absent field.
type Update struct {
	Object v1alpha1.ObjectRef
	Stored map[string]any
	Path   fields.Path
	To     any
}

func (u Update) from() any {
	value, _ := u.Path.Get(u.Stored)
	return value
}

// rules has, for each kind, a test for the updates that its validation refuses although it allows the reverse.
var rules = map[string]func(Update) bool{
	"/PersistentVolumeClaim": func(u Update) bool {
		// Newer API servers let a claim shrink while its volume has not grown, but never back to the volume's size.
		return u.Path.Is("spec", "resources", "requests", "storage") && isLess(u.To, u.from()) ||
			changesOnceSet(u, "volumeName", "storageClassName") || u.Path.Is("spec", "volumeAttributesClassName") && u.To == nil
	},
	"/PersistentVolume": func(u Update) bool { return changesOnceSet(u, "nodeAffinity") },
	"/ConfigMap":        changesImmutableData,
	"/Secret":           changesImmutableData,
	"/Node":             func(u Update) bool { return changesOnceSet(u, "podCIDR", "podCIDRs", "providerID") },
	"/Pod": func(u Update) bool {
		deadline := u.Path.Is("spec", "activeDeadlineSeconds") && u.from() != nil && (u.To == nil || isLess(u.from(), u.To))
		return deadline || u.Path.Under("spec", "tolerations") && lengthOf(u.To) < lengthOf(u.from()) ||
			u.Path.Under("spec", "schedulingGates") && lengthOf(u.To) > lengthOf(u.from())
	},
	"apiextensions.k8s.io/CustomResourceDefinition": dropsStoredVersion,
}

// Refuses reports whether the API server would refuse an update of one of its own kinds.
func Refuses(update Update) bool {
	rule := rules[update.Object.Group+"/"+update.Object.Kind]
	return rule != nil && !reflect.DeepEqual(update.from(), update.To) && rule(update)
}

func changesOnceSet(u Update, specFields ...string) bool {
	return u.from() != nil && slices.ContainsFunc(specFields, func(name string) bool { return u.Path.Is("spec", name) })
}

func changesImmutableData(u Update) bool {
	return u.Stored["immutable"] == true && (u.Path.Is("immutable") || u.Path.Under("data") || u.Path.Under("binaryData"))
}

// dropsStoredVersion is true if a definition would lose a version in which objects may be stored.
func dropsStoredVersion(u Update) bool {
	if !u.Path.Under("spec", "versions") || len(u.Path) > 3 {
		return false
	}
	value, _ := fields.Of("status", "storedVersions").Get(u.Stored)
	stored, _ := value.([]any)
	return slices.ContainsFunc(itemsOf(u.from()), func(item any) bool {
		name, _ := fields.Of("name").Get(item)
		isStorage, _ := fields.Of("storage").Get(item)
		kept := slices.ContainsFunc(itemsOf(u.To), func(other any) bool {
			otherName, _ := fields.Of("name").Get(other)
			return otherName == name
		})
		return !kept && (isStorage == true || slices.Contains(stored, name))
	})
}

// itemsOf takes a whole list, or one item of it.
func itemsOf(value any) []any {
	if list, isList := value.([]any); isList || value == nil {
		return list
	}
	return []any{value}
}

func lengthOf(value any) int { return len(itemsOf(value)) }

// isLess compares two numbers or quantities. It is false if either is neither.
func isLess(a, b any) bool {
	low, lowErr := resource.ParseQuantity(fmt.Sprint(a))
	high, highErr := resource.ParseQuantity(fmt.Sprint(b))
	return lowErr == nil && highErr == nil && low.Cmp(high) < 0
}
