package protocol

import (
	"errors"
	"net/http"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/slice"
)

// The causes of a denial.
const (
	// denied is in every one. Its message is the denial, without the API server's preamble.
	denied metav1.CauseType = v1alpha1.Group + "/Denied"
	// NoResponder means that the user lacks the verb use.
	NoResponder metav1.CauseType = v1alpha1.Group + "/NoResponder"
	// TryAgain means that the same request may pass in a moment, as when a sync has ended.
	TryAgain metav1.CauseType = v1alpha1.Group + "/TryAgain"
	// Unlinked means that only the hub can do what is asked.
	Unlinked metav1.CauseType = v1alpha1.Group + "/Unlinked"
)

// RefusalError is the guard's denial.
type RefusalError struct {
	Message string             `json:"message"`
	Causes  []metav1.CauseType `json:"causes,omitempty"`
}

func (r *RefusalError) Error() string { return r.Message }

// Status is what the API server passes on to the client.
func (r *RefusalError) Status() *metav1.Status {
	details := &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: denied, Message: r.Message}}}
	for _, cause := range r.Causes {
		details.Causes = append(details.Causes, metav1.StatusCause{Type: cause})
	}
	return &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: r.Message, Details: details}
}

// RefusalIn is nil for any error but the guard's denial.
func RefusalIn(err error) *RefusalError {
	if refusal, ok := errors.AsType[*RefusalError](err); ok {
		return refusal
	}
	denial, isDenial := apierrors.StatusCause(err, denied)
	if !isDenial {
		return nil
	}
	causes := slice.Where([]metav1.CauseType{NoResponder, TryAgain, Unlinked}, func(cause metav1.CauseType) bool { return apierrors.HasStatusCause(err, cause) })
	return &RefusalError{denial.Message, causes}
}

// HasCause reports whether an error is the guard's denial, for a cause.
func HasCause(err error, cause metav1.CauseType) bool {
	refusal := RefusalIn(err)
	return refusal != nil && slices.Contains(refusal.Causes, cause)
}

// IsUnanswered reports whether the API server could not call one of the guard's webhooks. It names the webhook only in its message.
func IsUnanswered(err error) bool {
	return apierrors.IsInternalError(err) && failedCall.MatchString(err.Error())
}

var failedCall = regexp.MustCompile(`failed calling webhook "[\w-]+\.gitonly\.dev"`)
