package handedit

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
)

const (
	hashPrefix = "gitonly-hash:"
	// longestValue keeps records far below the size that the API server accepts.
	longestValue = 32 << 10
)

// Hasher stands in for values that a record must not hold. The key keeps those who can read
// records from testing guesses. A nil Hasher cannot check a hash, and takes each to match.
type Hasher struct{ key []byte }

// NewHasher hashes with a key that all replicas share.
func NewHasher(key []byte) *Hasher { return &Hasher{key: key} }

// KeyID names the key without giving it away.
func (h *Hasher) KeyID() string {
	return strings.TrimPrefix(h.hash("key id"), hashPrefix)[:8]
}

// CanCheck reports whether a change's hashes, if it has any, were made with this key.
func (h *Hasher) CanCheck(change *v1alpha1.Change) bool {
	return h == nil || change.Evidence.HashKey == "" || change.Evidence.HashKey == h.KeyID()
}

// Encode writes a field's value as a record holds it. All of a secret one is hashed, and of any other its credentials.
func (h *Hasher) Encode(path fields.Path, value any, secret bool) string {
	if value == nil {
		return ""
	}
	if !secret {
		if encoded := plain.JSON(credential.Replace(path.String(), value, func(text string) any { return h.hash(text) })); len(encoded) <= longestValue {
			return encoded
		}
	}
	return plain.JSON(h.hash(value))
}

// Conceal hashes the credentials that an earlier release left in a change, as Encode would have.
func (h *Hasher) Conceal(change *v1alpha1.Change) {
	for _, encoded := range []*string{&change.Before, &change.After, &change.Evidence.GitValue} {
		if value := Decode(*encoded); credential.In(change.Path, value) {
			*encoded = plain.JSON(credential.Replace(change.Path, value, func(text string) any { return h.hash(text) }))
			change.Evidence.HashKey = cmp.Or(change.Evidence.HashKey, h.KeyID())
		}
	}
}

func (h *Hasher) hash(value any) string {
	mac := hmac.New(sha256.New, h.key)
	mac.Write([]byte(plain.JSON(value)))
	return hashPrefix + hex.EncodeToString(mac.Sum(nil)[:16])
}

// Same compares two values, either of which may hold hashes.
func (h *Hasher) Same(a, b any) bool {
	switch {
	case a == nil || b == nil:
		return a == nil && b == nil
	case isHash(a) && !isHash(b):
		return h == nil || a == h.hash(b)
	case isHash(b) && !isHash(a):
		return h.Same(b, a)
	}
	switch typed := a.(type) {
	case map[string]any:
		other, ok := b.(map[string]any)
		return ok && maps.EqualFunc(typed, other, h.Same)
	case []any:
		other, ok := b.([]any)
		return ok && slices.EqualFunc(typed, other, h.Same)
	default:
		return reflect.DeepEqual(a, b)
	}
}

// Within reports whether a recorded value has all of part. A manifest's list item lacks what the API server
// filled in later, such as a port's nodePort.
func (h *Hasher) Within(part, recorded any) bool {
	members, isObject := part.(map[string]any)
	whole, bothObjects := recorded.(map[string]any)
	if !isObject || !bothObjects {
		return h.Same(part, recorded)
	}
	for name, member := range members {
		if !h.Within(member, whole[name]) {
			return false
		}
	}
	return true
}

// Concealed reports whether a value from a record has a hash anywhere in place of its content.
func Concealed(value any) bool { return strings.Contains(plain.JSON(value), `"`+hashPrefix) }

// Decode reads a value from a record. It is nil where the field was absent.
func Decode(encoded string) any {
	var value any
	if utiljson.Unmarshal([]byte(encoded), &value) != nil {
		return nil
	}
	return value
}

func isHash(value any) bool {
	text, _ := value.(string)
	return strings.HasPrefix(text, hashPrefix)
}
