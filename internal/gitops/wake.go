package gitops

import (
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Retrier is an Engine that gives up on a sync that keeps failing, or waits long before it tries again.
type Retrier interface {
	// Retry makes the engine repeat the sync that the guard stopped. next is the owner as it is to be stored.
	Retry(owner *fields.Object, next map[string]any, now time.Time)
}

// Recomparer is an Engine that remembers the results of its dry runs. After a hold has ended, it would
// go on finding the object in sync, and never bring back Git's value.
type Recomparer interface {
	// Recompare makes the engine compare afresh. next is the owner as it is to be stored. It reports false if it must be called again.
	Recompare(next map[string]any) (asked bool)
	// SyncPatch is a merge patch that starts a sync of an owner, and SyncAdvice is for someone who may not send it.
	SyncPatch(owner *fields.Object) string
	SyncAdvice(v1alpha1.OwnerRef) string
}

// Stop says how the guard made a sync fail.
type Stop uint8

// The stops.
const (
	NotStopped Stop = iota
	// ByOutage means that a write to an object with a fix got no answer, or none in time.
	ByOutage
	// ByHold means that the sync would have replaced an object while a window held a fix on it.
	ByHold
)

// Stopped is the topic of the owners that have a Stop.
var Stopped = catalog.TopicOf("stopped by the guard")

// WaitsForHold is in the denial that means ByHold. An engine keeps nothing of a denial but its text.
const WaitsForHold = "is not replaced while a window holds the break-glass change"

// StopIn reads the message of a failed sync, which quotes the API server's error.
func StopIn(message string) Stop {
	switch {
	case strings.Contains(message, WaitsForHold):
		return ByHold
	case strings.Contains(message, `webhook "`+v1alpha1.ValidatingWebhook+`"`):
		return ByOutage
	default:
		return NotStopped
	}
}

// OnlyStop keeps of such a message no more than StopIn reads. The rest can quote a Secret.
func OnlyStop(message string) string {
	return map[Stop]string{ByHold: WaitsForHold, ByOutage: `webhook "` + v1alpha1.ValidatingWebhook + `"`}[StopIn(message)]
}
