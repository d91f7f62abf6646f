package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc64"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/signoff"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/guard/audit"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/text/plain"
)

// admitRecordWrite is the mutating webhook for records.
func (g *guard) admitRecordWrite(ctx context.Context, request *wire.Request) (wire.Response, error) {
	response, decision, err := g.judgeRecordWrite(ctx, request)
	return g.recorded(ctx, request, response, decision), err
}

// verifyRecordWrite is the validating one. Anyone may be calling, so it changes nothing and explains nothing.
func (g *guard) verifyRecordWrite(ctx context.Context, request *wire.Request) (wire.Response, error) {
	response, _, err := g.judgeRecordWrite(ctx, request)
	if response.Denial != "" || request.Operation == wire.Update && response.Amended != nil && !isStamped(request.New, response.Amended) {
		return wire.Response{Denial: "gitonly's webhook " + v1alpha1.RecordsWebhook + " did not answer in time. Try again."}, nil
	}
	return wire.Response{}, err
}

// isStamped reports whether a record's last review is what the guard would have made of it a moment ago.
func isStamped(sent, stampedNow *fields.Object) bool {
	var has, wants []v1alpha1.Review
	if sent.Get("status", "reviews").Into(&has) != nil || stampedNow.Get("status", "reviews").Into(&wants) != nil || len(has) != len(wants) {
		return false
	}
	last, wanted := has[len(has)-1], wants[len(wants)-1]
	isRecent := last.At != nil && wanted.At.Sub(last.At.Time).Abs() < time.Minute
	last.At = wanted.At
	return isRecent && last == wanted
}

func (g *guard) judgeRecordWrite(ctx context.Context, request *wire.Request) (response wire.Response, decision *v1alpha1.Decision, err error) {
	switch {
	case request.Object.Group != v1alpha1.Group:
	case !request.Judged():
		response.Amended, err = markedAsRestored(request)
	case request.Operation == wire.Delete:
		response, decision = g.admitDeletion(request)
	case request.Object.Resource != v1alpha1.ResourceBreakGlasses || !reflect.DeepEqual(sealedPart(request.Old), sealedPart(request.New)):
		response, decision = refusal(request, "only the guard changes a record of gitonly. To review a window, use kubectl gitonly sign-off")
	default:
		return g.signOff(ctx, request)
	}
	return response, decision, err
}

func markedAsRestored(request *wire.Request) (*fields.Object, error) {
	record := request.New.Unstructured()
	fields.Label(v1alpha1.LabelSeal).Set(record, v1alpha1.SealRestored, 0)
	fields.Annotation(v1alpha1.AnnotationCreatedBy).Set(record, request.User.Name, 0)
	return fields.ObjectFrom(record)
}

// recorded puts a decision, which may be nil, on record, and returns the response with its audit annotations.
func (g *guard) recorded(ctx context.Context, request *wire.Request, response wire.Response, decision *v1alpha1.Decision) wire.Response {
	if decision != nil && !request.DryRun {
		// The deletions of different entries can have one decision, and must not be taken for retries of one write.
		record := crc64.Checksum([]byte(request.Object.UID), crc64.MakeTable(crc64.ISO))
		response.AuditAnnotations = g.trail.Record(ctx, request.UID, decision, record, nil, time.Now())
	}
	return response
}

// judgeDeletionOfCRD has no decision for any other request. The chart's policy refuses the same, but could not record it.
func (g *guard) judgeDeletionOfCRD(request *wire.Request) (wire.Response, *v1alpha1.Decision) {
	object := request.Object
	isOwn := slices.ContainsFunc(records.Kinds, func(kind records.Kind) bool { return kind.CRD() == object.Name })
	switch {
	case request.Operation != wire.Delete || object.Group != catalog.CRDs.Group || !isOwn:
		return wire.Response{}, nil
	case request.User.InGroup(g.cluster().Config.Identities.EmergencyGroup):
		return wire.Response{}, &v1alpha1.Decision{
			Verdict: v1alpha1.VerdictRecordDeleted, User: request.User.Name, Operation: request.Operation, Object: object, Reason: "deleted all records of one kind",
		}
	default:
		return refusal(request, fmt.Sprintf("deleting this CRD would delete gitonly's records. To remove gitonly: save them with `kubectl gitonly audit -A -o json`, "+
			"uninstall its chart from the namespace %s, and then delete the CRDs", g.namespace))
	}
}

// admitDeletion refuses to delete a record without which an app would stay paused, or a held volume be lost.
func (g *guard) admitDeletion(request *wire.Request) (wire.Response, *v1alpha1.Decision) {
	var response wire.Response
	if record := g.windowOf(request); record != nil {
		switch dependence := breakglass.DependenceOn(record, time.Now()); {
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
func (g *guard) windowOf(request *wire.Request) *v1alpha1.BreakGlass {
	var record v1alpha1.BreakGlass
	switch {
	case request.Old.Get("metadata").Into(&record.ObjectMeta) != nil || v1alpha1.IsRestored(&record):
		return nil
	case request.Object.Resource == v1alpha1.ResourceBreakGlassParts:
		return g.store.Get(v1alpha1.WindowOfPart(types.NamespacedName{Namespace: request.Object.Namespace, Name: request.Object.Name}))
	case request.Object.Resource != v1alpha1.ResourceBreakGlasses || json.Unmarshal([]byte(request.Old.Raw()), &record) != nil:
		return nil
	default:
		return &record
	}
}

// sealedPart is all of a window's record that a sign-off must leave as it is.
func sealedPart(record *fields.Object) map[string]any {
	sealed := record.Unstructured()
	delete(sealed, "metadata")
	fields.Of("status", "reviews").Remove(sealed)
	return sealed
}

func refusal(request *wire.Request, why string) (wire.Response, *v1alpha1.Decision) {
	return wire.Response{Denial: plain.Line(why + ".")}, &v1alpha1.Decision{
		Verdict: v1alpha1.VerdictDenied, User: request.User.Name, Reason: plain.Shorten(why, 500), Operation: request.Operation, Object: request.Object,
	}
}

func (g *guard) signOff(ctx context.Context, request *wire.Request) (wire.Response, *v1alpha1.Decision, error) {
	var stored, sent v1alpha1.BreakGlass
	if err := json.Unmarshal([]byte(request.Old.Raw()), &stored); err != nil {
		return wire.Response{}, nil, err
	}
	if v1alpha1.IsRestored(&stored) {
		response, decision := refusal(request, "the sign-off is refused: the guard did not make this record")
		return response, decision, nil
	}
	record := stored.Namespace + "/" + stored.Name
	refuse := func(cause error) (wire.Response, *v1alpha1.Decision, error) {
		response, decision := refusal(request, "the sign-off is refused: "+cause.Error())
		decision.Owner, decision.Window = stored.Spec.Owner, record
		return response, decision, nil
	}
	if err := json.Unmarshal([]byte(request.New.Raw()), &sent); err != nil {
		return refuse(fmt.Errorf("the record cannot be read: %w", err))
	}
	permitted, err := g.authorize(ctx, request.User, v1alpha1.VerbReview, stored.Namespace)
	if err != nil {
		return wire.Response{}, nil, err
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
	return wire.Response{Amended: amended}, &v1alpha1.Decision{
		Verdict: v1alpha1.VerdictSignedOff, User: stamped.By, Reason: stamped.Comment, Ticket: stamped.Ticket,
		Object: stored.Spec.Target, Owner: stored.Spec.Owner, Window: record,
	}, err
}
