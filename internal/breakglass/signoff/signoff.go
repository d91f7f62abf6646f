// Package signoff has the rules for reviewing a window after the event. The chart's admission policy for records
// repeats those that must hold even if the webhooks have been deleted.
package signoff

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// Placeholder stands for the comment in a command that is offered for pasting.
const Placeholder = "WHAT YOU CHECKED"

const longestComment = 1000

// Stamp returns the review that an update adds to a record, with who and when as the guard knows them.
func Stamp(record *v1alpha1.BreakGlass, sent []v1alpha1.Review, user string, now time.Time) (v1alpha1.Review, error) {
	earlier := record.Status.Reviews
	if len(sent) != len(earlier)+1 || !equality.Semantic.DeepEqual(earlier, sent[:len(earlier)]) {
		return v1alpha1.Review{}, errors.New("a sign-off adds one review to the end of status.reviews, and changes no other")
	}
	asked := sent[len(earlier)]
	review := v1alpha1.Review{
		By: user, At: new(metav1.NewTime(now)),
		Comment: credential.Redact(strings.TrimSpace(asked.Comment)), Ticket: annotation.CleanTicket(asked.Ticket),
	}
	// Identity providers differ on the case of an email address.
	isUser := func(name string) bool { return strings.EqualFold(name, user) }
	switch {
	case slices.ContainsFunc(record.Spec.Grants, func(grant v1alpha1.Grant) bool { return isUser(grant.By) }):
		return review, fmt.Errorf("%s opened or extended this window, so someone else must review it", user)
	case slices.ContainsFunc(record.Status.Changes, func(change v1alpha1.Change) bool { return isUser(change.By) }),
		slices.ContainsFunc(record.Status.Parts, func(part v1alpha1.PartSummary) bool { return slices.ContainsFunc(part.By, isUser) }):
		return review, fmt.Errorf("%s wrote under this window, so someone else must review it", user)
	case record.OpenAt(now):
		return review, fmt.Errorf("the window is open until %s, and more can change under it; sign it off once it has ended", timetext.Format(record.EndsAt()))
	default:
		return review, cmp.Or(CheckComment(review.Comment), annotation.CheckTicket(review.Ticket))
	}
}

// CheckComment takes a comment with no white space around it.
func CheckComment(comment string) error {
	switch {
	case comment == "" || comment == Placeholder:
		return errors.New("a comment is required: say what you checked")
	case len(comment) > longestComment:
		return fmt.Errorf("the comment is longer than %d bytes", longestComment)
	default:
		return nil
	}
}

// IsAwaited reports whether a window has ended, and nobody has signed it off.
func IsAwaited(record *v1alpha1.BreakGlass, now time.Time) bool {
	return record.Spec.Relayed == nil && !record.OpenAt(now) && len(record.Status.Reviews) == 0
}
