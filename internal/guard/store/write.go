package store

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/guard/audit"
)

// contention is between replicas. Within one, the writes to a record go one at a time.
var contention = wait.Backoff{Steps: 30, Duration: 5 * time.Millisecond, Factor: 1.1, Jitter: 3}

// turnForOthers is the longest that a busy replica leaves a record alone. If it wrote without a rest, it would win every conflict.
const turnForOthers = 200 * time.Millisecond

// evidenceInterval keeps a crowd on one object from having its record rewritten without a break.
const evidenceInterval = 500 * time.Millisecond

// Write applies events to one record, which it creates if it has no grant yet. others are the windows around it.
// Of the record's parts, the events reach only the changes to the object that is written.
func (s *Store) Write(ctx context.Context, record *v1alpha1.BreakGlass, others []*v1alpha1.BreakGlass, events ...breakglass.Event) (*v1alpha1.BreakGlass, error) {
	if len(events) == 0 {
		return record, nil
	}
	asked := update{others, events, about(breakglass.ObjectsWritten(events)...)}
	if len(record.Spec.Grants) > 0 {
		return s.update(ctx, record, asked)
	}
	if err := checkRoom(record, s.Active(), s.options.Home); err != nil {
		return nil, err
	}
	created, err := s.apply(record, others, events)
	if err != nil {
		return nil, err
	}
	err = audit.CreateSomewhere(ctx, s.options.Live, created, s.options.Home)
	if apierrors.IsAlreadyExists(err) {
		return s.update(ctx, created, asked)
	}
	if err == nil {
		s.announce(breakglass.Notices(record, created))
	}
	return created, err
}

// WouldLearn reports whether evidence about a view's object would change any record.
func (s *Store) WouldLearn(view breakglass.View, evidence ...breakglass.Event) bool {
	return len(evidence) > 0 && s.wouldChange(view.Watching(), view, evidence)
}

// Learn applies evidence about a view's object to the records that watch it. It makes no API call if
// that changes nothing.
func (s *Store) Learn(ctx context.Context, view breakglass.View, evidence ...breakglass.Event) error {
	return s.applyIfNews(ctx, view, breakglass.View.Watching, evidence)
}

// LearnSoon is Learn for evidence that can wait. All that arrives about one object within a moment shares one write.
func (s *Store) LearnSoon(ctx context.Context, view breakglass.View, evidence ...breakglass.Event) error {
	_, err := s.lateEvidence.do(ctx, view.Object, lateEvidence{view, evidence})
	return err
}

// lateEvidence is one request's evidence, with the windows as that request saw them.
type lateEvidence struct {
	view     breakglass.View
	evidence []breakglass.Event
}

func (s *Store) learnOnce(ctx context.Context, _ v1alpha1.ObjectRef, calls []*call[lateEvidence, struct{}]) {
	var evidence []breakglass.Event
	for _, call := range calls {
		evidence = append(evidence, call.request.evidence...)
	}
	answerAll(calls, struct{}{}, s.Learn(ctx, calls[len(calls)-1].request.view, evidence...))
	if len(calls) > 1 {
		time.Sleep(evidenceInterval)
	}
}

// FollowClock brings a cached record in line with the time, and with which other windows are open.
func (s *Store) FollowClock(ctx context.Context, record *v1alpha1.BreakGlass) error {
	view := s.Cached(v1alpha1.ObjectRef{}, time.Now())
	return s.applyIfNews(ctx, view, func(breakglass.View) []*v1alpha1.BreakGlass { return []*v1alpha1.BreakGlass{record} }, nil)
}

// applyIfNews trusts the cache to tell that there is nothing to write, but writes only on what it has read live.
// A cache that lacked another window's change would take that change for a stranger's.
func (s *Store) applyIfNews(ctx context.Context, view breakglass.View, pick func(breakglass.View) []*v1alpha1.BreakGlass, events []breakglass.Event) (err error) {
	if !view.Live {
		if !s.wouldChange(pick(view), view, events) {
			return nil
		}
		if view, err = s.Refresh(ctx, view); err != nil {
			return err
		}
	}
	for _, record := range pick(view) {
		if s.wouldChange([]*v1alpha1.BreakGlass{record}, view, events) {
			_, failure := s.update(ctx, record, update{view.Records, events, about(view.Object)})
			err = errors.Join(err, client.IgnoreNotFound(failure))
		}
	}
	return err
}

func (s *Store) wouldChange(records []*v1alpha1.BreakGlass, view breakglass.View, events []breakglass.Event) bool {
	return slices.ContainsFunc(records, func(record *v1alpha1.BreakGlass) bool {
		next, err := s.apply(record, view.Records, events)
		return err == nil && !isUnchanged(record, next)
	})
}

func (s *Store) apply(record *v1alpha1.BreakGlass, others []*v1alpha1.BreakGlass, events []breakglass.Event) (*v1alpha1.BreakGlass, error) {
	return breakglass.Apply(record, breakglass.Context{Now: time.Now(), Records: others, Hasher: s.options.Hasher}, events...)
}

// update is one caller's events for a record, with the windows around it.
type update struct {
	others []*v1alpha1.BreakGlass
	events []breakglass.Event
	// selected are the changes in the record's parts that the events are about.
	selected selection
}

// update applies events to the latest version of a record, which it returns. That must not be changed.
func (s *Store) update(ctx context.Context, seen *v1alpha1.BreakGlass, asked update) (*v1alpha1.BreakGlass, error) {
	return s.updates.do(ctx, client.ObjectKeyFromObject(seen), asked)
}

// updateOnce stores the events of several callers in one write. Events that are refused fail only their own caller.
func (s *Store) updateOnce(ctx context.Context, key client.ObjectKey, calls []*call[update, *v1alpha1.BreakGlass]) {
	var selected selection
	for _, call := range calls {
		selected.objects = append(selected.objects, call.request.selected.objects...)
		selected.parts = append(selected.parts, call.request.selected.parts...)
	}
	var after *v1alpha1.BreakGlass
	err := retry.RetryOnConflict(contention, func() error {
		head := &v1alpha1.BreakGlass{}
		if err := s.options.Live.Get(ctx, key, head); err != nil {
			return err
		}
		concerned, err := s.readParts(ctx, head, selected)
		if err != nil {
			return err
		}
		joined := parts.Join(head, concerned, selected.wants)
		after = joined.Record
		for _, call := range calls {
			var next *v1alpha1.BreakGlass
			if next, call.err = s.apply(after, call.request.others, call.request.events); call.err == nil {
				after = next
			}
		}
		nextHead, updates := joined.Split(after)
		return s.store(ctx, head, nextHead, updates)
	})
	for _, call := range calls {
		call.result, call.err = after, cmp.Or(call.err, err)
	}
}

// store writes the parts before their head, so that a head never calls a change settled before its part does.
// After a conflict all the events are applied again, which leaves a part that has them as it is.
func (s *Store) store(ctx context.Context, before, after *v1alpha1.BreakGlass, updates []parts.Update) error {
	for _, part := range updates {
		if err := s.options.Live.Update(ctx, untracked(part.After.DeepCopy())); err != nil {
			return err
		}
		s.announce(breakglass.LossNotices(after, part.Before.Changes, part.After.Changes))
	}
	if isUnchanged(before, after) {
		return nil
	}
	err := s.storeHead(ctx, before, after)
	if err == nil {
		s.announce(breakglass.Notices(before, after))
	}
	return err
}

func isUnchanged(before, after *v1alpha1.BreakGlass) bool {
	// The plain comparison is many times faster, and it settles all but a few of a record's changes.
	equal := func(a, b any) bool { return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b) }
	if len(before.Status.Changes) != len(after.Status.Changes) {
		return false
	}
	for i := range slices.Backward(before.Status.Changes) {
		if !equal(&before.Status.Changes[i], &after.Status.Changes[i]) {
			return false
		}
	}
	restBefore, restAfter := *before, *after
	restBefore.Status.Changes, restAfter.Status.Changes = nil, nil
	return equal(&restBefore, &restAfter)
}

// announce runs only on the replica whose write was stored, so each Event is sent once.
func (s *Store) announce(notices []breakglass.Notice) {
	for _, notice := range notices {
		s.options.Events.Send(notice.Object, notice.Type, notice.Reason, notice.Message)
	}
}
