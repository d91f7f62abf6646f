package protocol

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
)

// mostSharing keeps a plan within a Reply.
const mostSharing = 15

// WindowPlan is what would come of asking for a window.
type WindowPlan struct {
	// Refusal is set in any mode, also where the write would pass. Nothing else is set then.
	Refusal *RefusalError `json:"refusal,omitempty"`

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

// SetPause keeps as much of a pause, which may be nil, as there is room for.
func (p *WindowPlan) SetPause(pause *v1alpha1.Pause) {
	if p.Pause = pause.DeepCopy(); pause != nil && pause.Rollback != nil {
		rollback := p.Pause.Rollback
		p.MoreSharing = max(len(rollback.SharedWith)-mostSharing, 0)
		rollback.SharedWith, rollback.Plan, rollback.Namespaces = rollback.SharedWith[:len(rollback.SharedWith)-p.MoreSharing], nil, nil
	}
}

// FindsNoResponder reports whether a plan, which may be nil, is refused because the user lacks the verb use.
func (p *WindowPlan) FindsNoResponder() bool {
	return p != nil && p.Refusal != nil && HasCause(p.Refusal, NoResponder)
}
