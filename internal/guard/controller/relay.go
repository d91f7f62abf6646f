package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/slice"
)

// hubsClock is how long after a window's expiry a hub that does not answer is taken to have ended the pause by itself.
const hubsClock = time.Minute

// Relay is a spoke's side of a pause on a hub: it puts each request into the owner's Mirror, and each answer into the record.
// Its methods are called several times a second, and make no API call unless something has changed.
type Relay struct {
	*Rollback

	// bound are the hubs' identities that every limit has.
	bound []string
}

// Pass takes the next step of every relayed pause.
func (r *Relay) Pass(ctx context.Context) (faults error) {
	for _, record := range r.Store.Heads() {
		if record.Relay() != nil && record.Status.ResumedAt == nil {
			if err := client.IgnoreNotFound(r.step(ctx, record)); err != nil {
				faults = errors.Join(faults, fmt.Errorf("relaying the pause of window %s/%s: %w", record.Namespace, record.Name, err))
			}
		}
	}
	return faults
}

func (r *Relay) step(ctx context.Context, record *v1alpha1.BreakGlass) error {
	now, id, owner := time.Now(), record.Relay().ID, r.Cluster().MirrorOf(record)
	answer := answerTo(owner, id)
	if why := r.whyHubIsLost(record, owner); why != "" && record.OpenAt(now) && (answer == nil || isUnderWay(answer)) && record.Status.Relay != nil {
		answer = &v1alpha1.RelayAnswer{ID: id, RelayStatus: v1alpha1.RelayStatus{Phase: v1alpha1.RelayPending, Message: why, Until: record.Status.Relay.Until}}
	}
	if last := record.Status.Relay; last != nil && last.Until != nil && now.Sub(last.Until.Time) > hubsClock && (answer == nil || answer.Until.Equal(last.Until)) {
		answer = &v1alpha1.RelayAnswer{ID: id, RelayStatus: v1alpha1.RelayStatus{
			Phase: v1alpha1.RelayEnded, Message: "its time on the hub has run out, and the link has confirmed no extension",
		}}
	}
	if answer != nil && isNews(record, breakglass.Answered{RelayAnswer: *answer}) {
		return r.tell(ctx, record, breakglass.Answered{RelayAnswer: *answer})
	}
	isAtWork := owner != nil && isUnderWay(answer) && r.Cluster().IsCurrent(r.Cluster().HubOf(owner))
	seemsOver := record.RelayPhase().IsOver() || !isAtWork && now.Sub(record.Spec.ExpiresAt.Time) > hubsClock
	switch isOpen := record.OpenAt(now); {
	case !isOpen && seemsOver && (!record.Relay().Pins || !mayBePinnedOnHub(r.Cluster(), client.ObjectKeyFromObject(record))):
		return r.tell(ctx, record, breakglass.Resumed{})
	case owner == nil || record.RelayPhase().IsOver() || isOpen && record.Status.AwaitingAnnotation:
		return nil
	default:
		return r.ask(ctx, record, owner, isOpen)
	}
}

// whyHubIsLost is empty while the last word of a pause's hub still counts. A hub that is only silent keeps its pause.
func (r *Relay) whyHubIsLost(record *v1alpha1.BreakGlass, asked *gitops.Owner) string {
	cluster := r.Cluster()
	named := slice.Where(cluster.Hubs(), func(hub *ownership.Hub) bool { return hub.Name == record.Relay().Hub })
	// A hub that has been renamed keeps its mirrors.
	if slices.ContainsFunc(named, cluster.IsCurrent) || asked != nil && cluster.IsCurrent(cluster.HubOf(asked)) {
		return ""
	}
	if hub := currentHubOf(cluster, *record.Spec.Owner); hub != nil {
		return fmt.Sprintf("the hub %s has the app now, and was not asked. Close this window, and pause the app again", hub.Name)
	}
	if len(named) == 0 && (asked == nil || cluster.HubOf(asked).HeardAt.IsZero()) {
		return "that hub is no longer linked, so nothing shows that it still pauses the app"
	}
	return ""
}

// currentHubOf is nil unless a link that works mirrors the owner.
func currentHubOf(cluster ownership.Cluster, owner v1alpha1.OwnerRef) *ownership.Hub {
	for _, mirror := range cluster.Owners.Mirrors(owner) {
		if hub := cluster.HubOf(mirror); cluster.IsCurrent(hub) {
			return hub
		}
	}
	return nil
}

func (r *Relay) tell(ctx context.Context, record *v1alpha1.BreakGlass, event breakglass.Event) error {
	_, err := r.Store.Write(ctx, record, r.Store.Active(), event)
	return err
}

func answerTo(owner *gitops.Owner, id string) *v1alpha1.RelayAnswer {
	if owner == nil {
		return nil
	}
	answers := owner.Mirrored.Spec.Answers
	if at := slices.IndexFunc(answers, func(answer v1alpha1.RelayAnswer) bool { return answer.ID == id }); at >= 0 {
		return &answers[at]
	}
	return nil
}

func isUnderWay(answer *v1alpha1.RelayAnswer) bool { return answer != nil && !answer.Phase.IsOver() }

func isNews(record *v1alpha1.BreakGlass, answer breakglass.Answered) bool {
	next, err := breakglass.Apply(record, breakglass.Context{Now: time.Now()}, answer)
	return err == nil && !equality.Semantic.DeepEqual([]any{record.Status.Relay, record.Status.Rollback}, []any{next.Status.Relay, next.Status.Rollback})
}

// ask makes the Mirror's request agree with the record. A rollback is asked for only once its limit is in force here.
func (r *Relay) ask(ctx context.Context, record *v1alpha1.BreakGlass, owner *gitops.Owner, isOpen bool) error {
	request := v1alpha1.RelayRequest{
		ID: record.Relay().ID, Window: record.Namespace + "/" + record.Name, Generation: record.Generation,
		Grant: record.Spec.Grants[len(record.Spec.Grants)-1], Ended: !isOpen,
	}
	if status := record.Status.Rollback; isOpen && status != nil && status.Phase != v1alpha1.RollbackRefused && status.Phase != v1alpha1.RollbackUndone {
		request.Rollback = record.Rollback()
		if !slices.ContainsFunc(owner.Mirrored.Status.Requests, func(sent v1alpha1.RelayRequest) bool {
			return sent.Rollback != nil && sent.Rollback.At.Equal(&request.Rollback.At)
		}) {
			if isReady, err := r.isReady(ctx, record); !isReady {
				return err
			}
		}
	}
	return askHubIfNews(ctx, r.Client, owner, func(status *v1alpha1.MirrorStatus) { put(status, request) })
}

func (r *Relay) isReady(ctx context.Context, record *v1alpha1.BreakGlass) (isReady bool, err error) {
	if isReady, err = r.isAskedFor(ctx, record); isReady {
		isReady, err = r.limit(ctx, record)
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		status := v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRefused, Message: refused.Error()}
		return false, r.tell(ctx, record, breakglass.RollbackSeen{Of: record.Rollback(), After: v1alpha1.RollbackPending, Status: status})
	}
	return isReady && err == nil, err
}

// put never lets a replica whose cache is behind take back what another has asked.
func put(status *v1alpha1.MirrorStatus, request v1alpha1.RelayRequest) {
	at := slices.IndexFunc(status.Requests, func(sent v1alpha1.RelayRequest) bool { return sent.ID == request.ID })
	if at < 0 {
		status.Requests = append(status.Requests, request)
		return
	}
	sent := status.Requests[at]
	isOlder := request.Generation < sent.Generation || request.Generation == sent.Generation && sent.Ended
	if sent.Generation = request.Generation; !isOlder && !equality.Semantic.DeepEqual(sent, request) {
		status.Requests[at] = request
	}
}

// Tidy ends the requests whose records are gone, and removes those that are over.
func (r *Relay) Tidy(ctx context.Context) (faults error) {
	cluster := r.Cluster()
	if len(cluster.Hubs()) == 0 {
		return nil
	}
	for _, owner := range cluster.Owners.All() {
		if !ownership.IsMirrored(owner) {
			continue
		}
		for _, request := range owner.Mirrored.Status.Requests {
			if r.isInUse(ctx, request) {
				continue
			}
			answer := answerTo(owner, request.ID)
			isOver := !isUnderWay(answer) && (answer != nil || time.Since(request.Grant.Until.Time) > hubsClock)
			request.Ended = true
			faults = errors.Join(faults, askHubIfNews(ctx, r.Client, owner, func(status *v1alpha1.MirrorStatus) {
				if put(status, request); isOver {
					status.Requests = slices.DeleteFunc(status.Requests, func(sent v1alpha1.RelayRequest) bool { return sent.ID == request.ID })
				}
			}))
		}
	}
	return faults
}

// isInUse asks the API server before it says no, since the cache may be behind.
func (r *Relay) isInUse(ctx context.Context, request v1alpha1.RelayRequest) bool {
	uses := func(record *v1alpha1.BreakGlass) bool {
		return record != nil && record.Relay() != nil && record.Relay().ID == request.ID && record.Status.ResumedAt == nil
	}
	var key client.ObjectKey
	if key.Namespace, key.Name, _ = strings.Cut(request.Window, "/"); uses(r.Store.Get(key)) {
		return true
	}
	var live v1alpha1.BreakGlass
	err := r.Client.Get(ctx, key, &live)
	return err != nil && !apierrors.IsNotFound(err) || uses(&live)
}
