package admission

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
)

// Plan is the answer to a request, and what must be stored because of it.
type Plan struct {
	Response wire.Response

	// NotJudged says why no policy was asked. Classes, Input and Decision are then empty.
	NotJudged string
	Classes   classify.Result
	Input     *policy.Input
	Decision  policy.Decision

	// Window must be stored before the response is sent. If that fails, the request is evaluated again
	// with Snapshot.RecordFailure.
	Window *WindowUpdate
	// AwaitedByValidation is set if the validating stage refuses the write unless Window is stored. The response need not wait for that.
	AwaitedByValidation bool
	// AwaitsRecord is set by the validating stage on a denial that a window's record may yet lift.
	AwaitsRecord bool
	// Evidence is for the records among Windows that watch the object. The response does not depend on storing it.
	Evidence []breakglass.Event
	Windows  breakglass.View
	// EvidenceCanWait is set if nothing is lost when the write is stored before the evidence is.
	EvidenceCanWait bool

	// Audit is the decision to put on record, if it is worth one.
	Audit *v1alpha1.Decision
	// NewValues is a digest of the values that an audited write sets. It means nothing outside this process.
	NewValues uint64
	// Drift are the changes of an audited write that got in outside any window.
	Drift []v1alpha1.Change
	// HubWriter is set if the write seems to come from a hub whose identity the guard was not told.
	HubWriter *v1alpha1.HubWriter
	// Held is set if a fix was put back into an engine's write.
	Held bool
	// Faults are lookups that failed without preventing a decision.
	Faults []Fault
}

// WindowUpdate is what a write asks of one window.
type WindowUpdate struct {
	// Record has no grant yet if the window is new.
	Record *v1alpha1.BreakGlass
	// Events are empty if the record has the write already.
	Events []breakglass.Event
}

// Fault is a failure, under the name by which gitonly_errors_total counts it.
type Fault struct {
	Stage string
	Err   error
}

const (
	faultLookup     = "lookup"
	faultWindow     = "window"
	faultPolicy     = "policy"
	faultIgnoreRule = "ignore-rule"
)
