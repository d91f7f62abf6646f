package results

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
)

// Change is a recorded change, and what became of it.
type Change struct {
	Field `json:",inline"`

	By      string           `json:"by"`
	At      metav1.Time      `json:"at"`
	Outcome v1alpha1.Outcome `json:"outcome"`
	Cause   v1alpha1.Cause   `json:"cause,omitempty"`
	Commit  string           `json:"commit,omitempty"`
	// Unconfirmed is set if there is no evidence for the outcome, or for whether Git has the value.
	Unconfirmed  bool `json:"unconfirmed,omitempty"`
	Irreversible bool `json:"irreversible,omitempty"`
	ViaUI        bool `json:"viaUI,omitempty"`
	PartOfPause  bool `json:"partOfPause,omitempty"`
	// Live says whether the object has the value. It is set only while no guard answers, and only where that can be seen.
	Live *bool `json:"live,omitempty"`

	NoGuard bool `json:"-"`
}

// NewChange is a change as it stands at the time of the records.
func NewChange(records *windows.Records, change *v1alpha1.Change) Change {
	result := Change{
		Field: OfChange(change), By: change.By, At: metav1.NewTime(change.At.Time), Outcome: records.Outcome(change),
		Commit: change.Commit, Unconfirmed: !change.Confirmed() || change.Evidence.AwaitingSync || change.Evidence.Unseen, Irreversible: change.Irreversible,
		ViaUI: change.ViaUI, PartOfPause: change.PartOfPause,
	}
	if result.Outcome == change.Outcome {
		result.Cause = change.Cause
	}
	return result
}

// Details reads like "alice; Committed in 4f2a9c1; unconfirmed".
func (c Change) Details() string {
	details := []string{c.By}
	if c.ViaUI {
		details[0] = "through Argo CD's UI, allowed by " + c.By
	}
	switch {
	case c.Commit != "":
		details = append(details, string(c.Cause)+" in "+c.Commit)
	case c.Irreversible && !c.Outcome.Settled():
		details = append(details, string(v1alpha1.CauseIrreversible)+": it stays held until Git has it")
	case c.Cause != "" && c.Cause != v1alpha1.CauseWindowOpen:
		details = append(details, string(c.Cause))
	}
	if c.Unconfirmed {
		details = append(details, "unconfirmed")
	}
	return strings.Join(details, "; ")
}
