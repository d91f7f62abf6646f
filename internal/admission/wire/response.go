package wire

import (
	"encoding/json"
	"fmt"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/protocol"
)

// Response is the guard's answer. The zero value allows the write as it is.
type Response struct {
	// Denial refuses the write, with this message.
	Denial           string
	Causes           []metav1.CauseType
	Warnings         []string
	AuditAnnotations map[string]string
	// Amended replaces the request's new object.
	Amended *fields.Object
}

// Encode writes the AdmissionReview that answers a request.
func (r Response) Encode(request *Request) ([]byte, error) {
	response := &admissionv1.AdmissionResponse{
		UID: types.UID(request.UID), Allowed: r.Denial == "", Warnings: r.Warnings, AuditAnnotations: r.AuditAnnotations,
	}
	if r.Denial != "" {
		response.Result = (&protocol.RefusalError{Message: r.Denial, Causes: r.Causes}).Status()
	} else if r.Amended != nil {
		operations, err := jsonpatch.CreatePatch([]byte(request.New.Raw()), []byte(r.Amended.Raw()))
		if err != nil {
			return nil, fmt.Errorf("making the patch: %w", err)
		}
		if len(operations) > 0 {
			if response.Patch, err = json.Marshal(operations); err != nil {
				return nil, fmt.Errorf("making the patch: %w", err)
			}
			response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		}
	}
	return json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: "AdmissionReview"}, Response: response,
	})
}
