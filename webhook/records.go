package webhook

// The API server sends two requests about gitonly's own records: an update by anyone but the guard, of which only a
// sign-off passes, and a deletion. The chart's admission policy refuses the other updates too, while no guard answers.

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc64"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/review"
	"gitonly.dev/gitonly/internal/audit"
	"gitonly.dev/gitonly/internal/fields"
	"gitonly.dev/gitonly/internal/plain"
	"gitonly.dev/gitonly/internal/signoff"
	"gitonly.dev/gitonly/internal/window"
)

// recordsStage is the path on which they arrive.
const recordsStage admission.Stage = "records"

func (g *guard) admitRecordWrite(ctx context.Context, request *review.Request) (response review.Response, err error) {
	var decision *v1alpha1.Decision
	switch {
	case request.Object.Group != v1alpha1.Group || !request.Judged():
	case request.Operation == review.Delete:
		response, decision = g.admitDeletion(request)
	case request.Object.Resource != v1alpha1.ResourceBreakGlasses || !reflect.DeepEqual(sealedPart(request.Old), sealedPart(request.New)):
		response, decision = refusal(request, "only the guard changes a record of gitonly. To review a window, use kubectl gitonly sign-off")
	default:
		response, decision, err = g.signOff(ctx, request)
	}
	if decision != nil && !request.DryRun {
		// The deletions of different entries can have one decision, and must not be taken for retries of one write.
		record := crc64.Checksum([]byte(request.Object.UID), crc64.MakeTable(crc64.ISO))
		response.AuditAnnotations = g.trail.Record(ctx, request.UID, decision, record, nil, time.Now())
	}
	return response, err
}

// admitDeletion refuses to delete a record without which an app would stay paused, or a held volume be lost.
func (g *guard) admitDeletion(request *review.Request) (review.Response, *v1alpha1.Decision) {
	var response review.Response
	if record := g.windowOf(request); record != nil {
		switch dependence := window.DependenceOn(record, time.Now()); {
		case dependence == "":
		case request.User.InGroup(g.cluster().Config.Identities.EmergencyGroup):
			response.Warnings = []string{"gitonly still needed this record. Without it, its pause ends, and a grown volume that it held can be deleted by the engine"}
		default:
			return refusal(request, fmt.Sprintf("this record is still needed, because window %s/%s %s", record.Namespace, record.Name, dependence))
		}
	}
	return response, audit.Deletion(request.User.Name, request.Object, []byte(request.Old.Raw()))
}

// windowOf is the window whose record, or a part of it, a request deletes. It may be nil.
func (g *guard) windowOf(request *review.Request) *v1alpha1.BreakGlass {
	if request.Object.Resource == v1alpha1.ResourceBreakGlassParts {
		return g.store.Get(v1alpha1.WindowOfPart(types.NamespacedName{Namespace: request.Object.Namespace, Name: request.Object.Name}))
	}
	var record v1alpha1.BreakGlass
	if request.Object.Resource != v1alpha1.ResourceBreakGlasses || json.Unmarshal([]byte(request.Old.Raw()), &record) != nil {
		return nil
	}
	return &record
}

// sealedPart is all of a window's record that a sign-off must leave as it is.
func sealedPart(record *fields.Object) map[string]any {
	sealed := record.Unstructured()
	delete(sealed, "metadata")
	fields.Of("status", "reviews").Remove(sealed)
	return sealed
}

func refusal(request *review.Request, why string) (review.Response, *v1alpha1.Decision) {
	return review.Response{Denial: plain.Line(why + ".")}, &v1alpha1.Decision{
		Verdict: v1alpha1.VerdictDenied, User: request.User.Name, Reason: plain.Shorten(why, 500), Operation: request.Operation, Object: request.Object,
	}
}

func (g *guard) signOff(ctx context.Context, request *review.Request) (review.Response, *v1alpha1.Decision, error) {
	var stored, sent v1alpha1.BreakGlass
	if err := json.Unmarshal([]byte(request.Old.Raw()), &stored); err != nil {
		return review.Response{}, nil, err
	}
	record := stored.Namespace + "/" + stored.Name
	refuse := func(cause error) (review.Response, *v1alpha1.Decision, error) {
		response, decision := refusal(request, "the sign-off is refused: "+cause.Error())
		decision.Owner, decision.Window = stored.Spec.Owner, record
		return response, decision, nil
	}
	if err := json.Unmarshal([]byte(request.New.Raw()), &sent); err != nil {
		return refuse(fmt.Errorf("the record cannot be read: %w", err))
	}
	permitted, err := g.authorize(ctx, request.User, v1alpha1.VerbReview, stored.Namespace)
	if err != nil {
		return review.Response{}, nil, err
	}
	if !permitted {
		return refuse(fmt.Errorf("%s lacks the verb review on breakglasses in namespace %s, which the ClusterRole gitonly-reviewer grants",
			request.User.Name, stored.Namespace))
	}
	stamped, err := signoff.Stamp(&stored, sent.Status.Reviews, request.User.Name, time.Now())
	if err != nil {
		return refuse(err)
	}

	// Only this list is replaced, so that the rest stays as it was sent.
	next := request.New.Unstructured()
	fields.Of("status", "reviews").Set(next, append(stored.Status.Reviews, stamped), 0)
	amended, err := fields.ObjectFrom(next)
	return review.Response{Amended: amended}, &v1alpha1.Decision{
		Verdict: v1alpha1.VerdictSignedOff, User: stamped.By, Reason: stamped.Comment, Ticket: stamped.Ticket,
		Object: stored.Spec.Target, Owner: stored.Spec.Owner, Window: record,
	}, err
}
