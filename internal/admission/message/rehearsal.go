package message

import (
	"encoding/json"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plain"
)

// A responder often may not read an app's owner, and the plugin must say what a window will do before it
// opens one. So a dry run under RehearsalFieldManager that asks for a window is answered with a Rehearsal, as JSON.
const (
	RehearsalFieldManager = "kubectl-gitonly-rehearse"
	rehearsalPrefix       = "gitonly-rehearsal: "
	// mostSharing keeps the warning under the 4096 characters at which the API server cuts it.
	mostSharing = 15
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
}

// Warning is what ParseRehearsal reads.
func (r Rehearsal) Warning() string {
	if r.Pause != nil && r.Pause.Rollback != nil && len(r.Pause.Rollback.SharedWith) > mostSharing {
		r.Pause = r.Pause.DeepCopy()
		rollback := r.Pause.Rollback
		rollback.SharedWith, r.MoreSharing = rollback.SharedWith[:mostSharing], len(rollback.SharedWith)-mostSharing
	}
	encoded, _ := json.Marshal(r) // It holds nothing that cannot be encoded.
	return plain.Line(rehearsalPrefix + string(encoded))
}

// ParseRehearsal reports false for any other warning.
func ParseRehearsal(warning string) (rehearsal Rehearsal, ok bool) {
	encoded, ok := strings.CutPrefix(warning, rehearsalPrefix)
	return rehearsal, ok && json.Unmarshal([]byte(encoded), &rehearsal) == nil
}
