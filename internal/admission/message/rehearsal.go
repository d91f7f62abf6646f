package message

import (
	"encoding/json"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/text/plain"
)

// A responder often may not read an app's owner, and the plugin must say what a window will do before it
// opens one. So a dry run under RehearsalFieldManager that asks for a window is answered with a Rehearsal, as JSON.
const (
	RehearsalFieldManager = "kubectl-gitonly-rehearse"
	rehearsalPrefix       = "gitonly-rehearsal: "
	// These keep the warning under the 4096 characters at which the API server cuts it.
	mostSharing      = 15
	longestRehearsal = 4000
)

// Rehearsal is what would come of asking for a window.
type Rehearsal struct {
	// Refusal is the denial, or empty. NoResponder is set if the user lacks the verb use.
	Refusal     string `json:"refusal,omitempty"`
	NoResponder bool   `json:"noResponder,omitempty"`

	Owner *v1alpha1.OwnerRef `json:"owner,omitempty"`
	Pause *v1alpha1.Pause    `json:"pause,omitempty"`
	// MoreSharing counts the owners that are left out of the rollback's SharedWith.
	MoreSharing int `json:"moreSharing,omitempty"`
	// Caveat says what the rollback will not do.
	Caveat  string  `json:"caveat,omitempty"`
	Outlook Outlook `json:"outlook,omitzero"`
	// Deployed is the revision that runs now, in the owner's first source.
	Deployed string         `json:"deployed,omitempty"`
	Recipe   *gitops.Recipe `json:"recipe,omitempty"`
}

// Warning is what ParseRehearsal reads.
func (r Rehearsal) Warning() string {
	if r.Pause != nil && r.Pause.Rollback != nil {
		r.Pause = r.Pause.DeepCopy()
		rollback := r.Pause.Rollback
		r.MoreSharing = max(len(rollback.SharedWith)-mostSharing, 0)
		rollback.SharedWith, rollback.Plan, rollback.Namespaces = rollback.SharedWith[:len(rollback.SharedWith)-r.MoreSharing], nil, nil
	}
	encoded, _ := json.Marshal(r) // It holds nothing that cannot be encoded.
	if len(encoded) > longestRehearsal && r.Recipe != nil {
		r.Recipe = nil
		return r.Warning()
	}
	return plain.Line(rehearsalPrefix + string(encoded))
}

// ParseRehearsal reports false for any other warning.
func ParseRehearsal(warning string) (rehearsal Rehearsal, ok bool) {
	encoded, ok := strings.CutPrefix(warning, rehearsalPrefix)
	return rehearsal, ok && json.Unmarshal([]byte(encoded), &rehearsal) == nil
}
