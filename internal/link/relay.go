package link

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops/rollback"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// patience outlasts a self-heal, during which the hub's guard starts no pause.
const patience = 15 * time.Second

// keyEndedBecause is where a carrier says why the link has ended its window unasked.
const keyEndedBecause = "endedBecause"

// relay is one spoke's pause, on the hub. The link opens a window for it as a responder would. The hub's guard does the rest, and
// ends it by its own clock, also if the link is gone by then.
type relay struct {
	*connection

	owner   v1alpha1.OwnerRef
	request v1alpha1.RelayRequest
	answer  v1alpha1.RelayAnswer

	// carrier has no UID until it has been created. window is nil until the hub's guard has opened one.
	carrier *corev1.ConfigMap
	window  *v1alpha1.BreakGlass
}

// relay takes one step, and returns the answer as it then stands.
func (c *connection) relay(ctx context.Context, owner v1alpha1.OwnerRef, request v1alpha1.RelayRequest, answer v1alpha1.RelayAnswer) v1alpha1.RelayAnswer {
	if answer.Phase.IsOver() {
		return answer
	}
	r := &relay{connection: c, owner: owner, request: request, answer: *answer.DeepCopy()}
	// The name has nothing of the route, so that a pause outlasts a change of the spoke's Secret.
	r.carrier = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "gitonly-relay-" + digest(owner, request.ID)}}
	if err := r.step(ctx); err != nil {
		if message := plain.Shorten(plain.Line(credential.Redact(err.Error())), 500); message != r.answer.Message && !apierrors.IsConflict(err) {
			r.answer.Message = message
			c.log.ErrorContext(ctx, "relaying a pause", "spoke", c.way.Name, "owner", owner.String(), "error", message)
		}
	}
	if r.answer.Phase.IsOver() {
		delete(c.refusedSince, request.ID)
		_ = c.hub.Delete(ctx, r.carrier) // One that stays has no window, and no effect.
	}
	return r.answer
}

func (r *relay) step(ctx context.Context) error {
	if err := r.read(ctx); err != nil {
		return err
	}
	switch isOver := r.request.Ended || time.Now().After(r.request.Grant.Until.Time); {
	case r.window == nil && isOver:
		r.answer.RelayStatus = v1alpha1.RelayStatus{Phase: v1alpha1.RelayEnded}
		return nil
	case r.window != nil && !r.window.OpenAt(time.Now()):
		return r.awaitResuming(ctx)
	case r.request.Ended:
		return r.end(ctx, "")
	case r.window != nil && r.hasLeft(r.owner):
		return r.end(ctx, "the app no longer deploys to this cluster")
	case r.window == nil || r.hasNewRollback() || r.until().Sub(r.window.EndsAt()) >= time.Second:
		if err := r.ask(ctx); err != nil || r.window == nil {
			return err
		}
	}
	r.answer.RelayStatus = v1alpha1.RelayStatus{Phase: v1alpha1.RelayAccepted, Until: &r.window.Spec.ExpiresAt}
	if breakglass.IsPaused(r.window) {
		r.answer.Phase = v1alpha1.RelayInEffect
	}
	if at := r.relayed().RollbackAt; at != nil && r.request.Rollback != nil && at.Equal(&r.request.Rollback.At) {
		r.answer.Rollback, r.answer.RollbackAt = r.window.Status.Rollback, at
	}
	return r.setFields(ctx)
}

func (r *relay) read(ctx context.Context) error {
	var windows v1alpha1.BreakGlassList
	if err := errors.Join(
		client.IgnoreNotFound(r.hub.Get(ctx, client.ObjectKeyFromObject(r.carrier), r.carrier)),
		r.hub.List(ctx, &windows, client.InNamespace(r.Namespace), client.MatchingLabels{v1alpha1.LabelRelay: r.carrier.Name}),
	); err != nil {
		return err
	}
	r.window = latestPause(windows.Items)
	return nil
}

// latestPause is nil if no window has a pause.
func latestPause(windows []v1alpha1.BreakGlass) (latest *v1alpha1.BreakGlass) {
	for i := range windows {
		if window := &windows[i]; window.Spec.Pause != nil && (latest == nil || window.EndsAt().After(latest.EndsAt())) {
			latest = window
		}
	}
	return latest
}

// relayed is what the link has last asked for.
func (r *relay) relayed() (relayed v1alpha1.Relayed) {
	_ = json.Unmarshal([]byte(r.carrier.Data[v1alpha1.KeyRelayed]), &relayed) // It is empty before the first request.
	return relayed
}

func (r *relay) hasNewRollback() bool {
	asked := r.request.Rollback
	return asked != nil && !asked.At.Equal(r.relayed().RollbackAt) && !asked.At.Equal(r.answer.RollbackAt)
}

// until is no later than the hub's own settings allow.
func (r *relay) until() time.Time {
	opened := time.Now()
	if r.window != nil {
		opened = r.window.Opening().At.Time
	}
	latest := opened.Add(r.view.Load().Config.BreakGlass.MaxDuration.Duration).Truncate(time.Second)
	return slices.MinFunc([]time.Time{r.request.Grant.Until.Time, latest}, time.Time.Compare)
}

// ask opens or extends the window. A refusal goes into the answer, unless the same request may pass in a moment.
func (r *relay) ask(ctx context.Context) error {
	rollsBack := r.hasNewRollback()
	err := r.vet(ctx, rollsBack)
	if err == nil {
		err = r.write(ctx, rollsBack)
	}
	if err == nil {
		if err = r.read(ctx); err == nil && r.window == nil {
			err = refuseForNow("its guard has opened no window")
		}
	}
	if isDenial(err) {
		err = refuseForNow(err.Error())
	}
	refusal := protocol.RefusalIn(err)
	if refusal == nil {
		if err == nil {
			delete(r.refusedSince, r.request.ID)
		}
		return err
	}
	if r.refusedSince[r.request.ID].IsZero() {
		r.refusedSince[r.request.ID] = time.Now()
	}
	if protocol.HasCause(err, protocol.TryAgain) && time.Since(r.refusedSince[r.request.ID]) < patience {
		return refusal
	}
	delete(r.refusedSince, r.request.ID)
	switch message := "the hub " + r.name() + " says: " + plain.Shorten(credential.Redact(refusal.Message), 1000); {
	case r.window == nil:
		r.answer.RelayStatus = v1alpha1.RelayStatus{Phase: v1alpha1.RelayRefused, Message: message}
	case rollsBack:
		r.answer.Rollback, r.answer.RollbackAt = &v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRefused, Message: message}, &r.request.Rollback.At
	}
	return nil
}

func (r *relay) write(ctx context.Context, rollsBack bool) error {
	grant, relayed := r.request.Grant, r.relayed()
	relayed.Spoke, relayed.Window, relayed.By = r.way.Name, plain.Shorten(r.request.Window, 400), plain.Shorten(grant.By, 256)
	options := annotation.Options{App: annotation.AppOf(r.owner), Pause: true}
	reason := plain.Shorten(plain.Line(fmt.Sprintf("for %s on %s: %s", relayed.By, relayed.Spoke, grant.Reason)), 250)

	// The guard takes options that stay the same for an extension, and ignores those that it did not stamp. So they are first taken off.
	switch {
	case r.carrier.UID == "":
		r.carrier.Labels = map[string]string{v1alpha1.LabelRelay: r.carrier.Name}
		if err := r.hub.Create(ctx, r.carrier); err != nil {
			return err
		}
	case r.window == nil:
		if err := r.annotate(ctx, func(annotations map[string]string) { clear(annotations) }); err != nil {
			return err
		}
	case rollsBack && r.window.Rollback() != nil:
		if err := r.annotate(ctx, func(annotations map[string]string) {
			annotations[v1alpha1.AnnotationBreakGlassOptions] = options.String()
		}); err != nil {
			return err
		}
	}

	asked := r.request.Rollback
	if rollsBack {
		options.Rollback, options.RollbackTo, options.DeleteData, options.Rehearse = true, asked.ID, asked.DeleteData, asked.RehearseOnly
		relayed.RollbackAt, relayed.Everywhere, relayed.Namespaces = &asked.At, asked.Everywhere, asked.Namespaces
		relayed.Merges = slice.Where(r.status.Merges, func(merge v1alpha1.Merge) bool { return merge.Owner == r.owner })
	}
	return r.patch(ctx, func(next *corev1.ConfigMap) {
		next.Data = map[string]string{v1alpha1.KeyRelayed: plain.JSON(relayed)}
		annotations := next.Annotations
		annotations[v1alpha1.AnnotationBreakGlass], annotations[v1alpha1.AnnotationBreakGlassReason] = timetext.Format(r.until()), reason
		if rollsBack || r.window == nil {
			annotations[v1alpha1.AnnotationBreakGlassOptions] = options.String()
		}
		if rollsBack && asked.Plan != nil {
			annotations[v1alpha1.AnnotationBreakGlassPlan] = rollback.Format(asked.Plan)
		}
	})
}

func (r *relay) end(ctx context.Context, cause string) error {
	return r.patch(ctx, func(next *corev1.ConfigMap) {
		delete(next.Annotations, v1alpha1.AnnotationBreakGlass)
		next.Data = labels.Merge(next.Data, map[string]string{keyEndedBecause: cause})
	})
}

func (r *relay) annotate(ctx context.Context, change func(annotations map[string]string)) error {
	return r.patch(ctx, func(next *corev1.ConfigMap) { change(next.Annotations) })
}

func (r *relay) patch(ctx context.Context, change func(next *corev1.ConfigMap)) error {
	next := r.carrier.DeepCopy()
	if next.Annotations == nil {
		next.Annotations = map[string]string{}
	}
	change(next)
	delete(next.Annotations, v1alpha1.AnnotationBreakGlassBy) // The chart's policy then refuses a request that no guard has stamped.
	err := r.hub.Patch(ctx, next, client.MergeFrom(r.carrier), client.FieldOwner(protocol.FieldManager))
	if err == nil {
		r.carrier = next
	}
	return err
}

// awaitResuming calls the pause over once Git rules again, since the spoke then lifts its limit.
func (r *relay) awaitResuming(ctx context.Context) error {
	r.answer.RelayStatus = v1alpha1.RelayStatus{Phase: v1alpha1.RelayAccepted, Message: "the hub is resuming it"}
	if r.window.Status.ResumedAt == nil {
		return nil
	}
	if isUnpinned, err := r.isUnpinned(ctx); !isUnpinned {
		return err
	}
	r.answer.Phase, r.answer.Message = v1alpha1.RelayEnded, "the hub has ended the pause, after the longest time that it allows"
	switch by := r.window.Status.ClosedBy; {
	case r.request.Ended || !r.window.EndsAt().Before(r.request.Grant.Until.Time):
		r.answer.Message = ""
	case r.window.Status.ClosedAt != nil:
		r.answer.Message = cmp.Or(r.carrier.Data[keyEndedBecause], "the pause was ended on the hub, by "+cmp.Or(by, "its guard"))
	}
	return nil
}
