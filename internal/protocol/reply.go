// Package protocol is what the guard and the plugin tell each other, as data. The plugin never reads the guard's sentences.
//
// The two talk only through the API server. A write under one of the plugin's field managers is answered with a Reply,
// in a warning. A denial carries causes in its Status.
package protocol

import (
	"encoding/json"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/plain"
)

// The plugin's field managers start with "kubectl", so that the guard and Flux see its writes as a person's.
const (
	FieldManager = "kubectl-gitonly"
	// AsksForOrigin and AsksForPlan are for dry runs. Someone who may edit an object often may not read its owner.
	AsksForOrigin = FieldManager + "-propose"
	AsksForPlan   = FieldManager + "-rehearse"
)

// IsPlugin reports whether a write gets a Reply.
func IsPlugin(fieldManager string) bool {
	return fieldManager == FieldManager || fieldManager == AsksForOrigin || fieldManager == AsksForPlan
}

const (
	replyPrefix = "gitonly-reply: "
	// longestReply is below the 4096 characters at which the API server cuts a request's warnings.
	longestReply = 4000
)

// Reply may be empty, and then shows only that a guard runs.
type Reply struct {
	// Unmanaged answers a request for a window on an object that needs none.
	Unmanaged bool `json:"unmanaged,omitempty"`
	// CannotHold is set if the engine may undo a fix. A warning says why.
	CannotHold bool `json:"cannotHold,omitempty"`
	// Objects is set if the guard would deny the write, or lets it pass only in an emergency.
	Objects bool `json:"objects,omitempty"`
	// Faults are those in the guard's ConfigMap that only the guard can find, such as a policy that does not compile.
	Faults []string    `json:"faults,omitempty"`
	Origin *Origin     `json:"origin,omitempty"`
	Plan   *WindowPlan `json:"plan,omitempty"`
}

// Origin is who manages an object, and from which sources.
type Origin struct {
	Owner   v1alpha1.OwnerRef `json:"owner"`
	Sources []v1alpha1.Source `json:"sources"`
	// IsUnseen is set if the owner is neither in the cluster nor mirrored there.
	IsUnseen bool `json:"unseen,omitempty"`
	// Ancestors are the owner that deploys this one, then that one's. They tell it from its namesakes in other clusters.
	Ancestors []Origin `json:"ancestors,omitempty"`
	// Neighbours are some of the other owners that name the same folders or values files.
	Neighbours []Origin `json:"neighbours,omitempty"`
}

// shorten reports false if there is nothing left to leave out.
func (o *Origin) shorten() bool {
	switch {
	case o == nil || len(o.Ancestors)+len(o.Neighbours) == 0:
		return false
	case len(o.Neighbours) > 1 || len(o.Ancestors) == 0:
		o.Neighbours = o.Neighbours[:len(o.Neighbours)-1]
	default:
		o.Ancestors = o.Ancestors[:len(o.Ancestors)-1]
	}
	return true
}

// Warning is what Add reads. A recipe or a relative that does not fit is left out.
func (r Reply) Warning() string {
	encoded := plain.JSON(r)
	if len(encoded) > longestReply && r.Plan != nil && r.Plan.Recipe != nil {
		r.Plan.Recipe = nil
		return r.Warning()
	}
	if len(encoded) > longestReply && r.Origin.shorten() {
		return r.Warning()
	}
	return plain.Line(replyPrefix + encoded)
}

// Add takes in a warning that is a Reply. It reports false for any other.
func (r *Reply) Add(warning string) bool {
	encoded, isReply := strings.CutPrefix(warning, replyPrefix)
	return isReply && json.Unmarshal([]byte(encoded), r) == nil
}
