package link

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/protocol"
)

// These bound what one spoke can make the hub do, and keep.
const (
	mostPauses = 50
	mostMerges = 200
	// mostCommits is how many of a watched owner's last commits can still be called a merge.
	mostCommits = 20
	wakeAtMost  = 2 * time.Second
)

// serveRequests does what the spoke asks in its mirrors' statuses. A request is only ever about the owner that the hub has put there.
func (c *connection) serveRequests(ctx context.Context) {
	pauses := 0
	for _, m := range c.mirrors {
		for _, answer := range m.answers {
			if !answer.Phase.IsOver() {
				pauses++
			}
		}
	}
	for _, m := range c.mirrors {
		switch {
		case m.owner.Name == "" || m.uid == "":
			continue
		case c.spokeOf(m.owner) != c.spoke:
			// The dispatcher sends no more news of it here. Its pauses can still be ended.
			c.owners.add(m.owner)
		default:
			c.takeMerges(m)
			if err := c.wake(ctx, m); err != nil {
				c.log.ErrorContext(ctx, "waking an owner", "owner", m.owner.String(), "error", err)
			}
		}
		var answers []v1alpha1.RelayAnswer
		for _, request := range m.asked.Requests {
			answer := v1alpha1.RelayAnswer{ID: request.ID, RelayStatus: v1alpha1.RelayStatus{Phase: v1alpha1.RelayPending}}
			if at := slices.IndexFunc(m.answers, func(given v1alpha1.RelayAnswer) bool { return given.ID == request.ID }); at >= 0 {
				answer = m.answers[at]
			} else if pauses++; pauses > mostPauses && !request.Ended {
				answer.Phase, answer.Message = v1alpha1.RelayRefused, fmt.Sprintf("the hub pauses at most %d apps of one spoke at a time", mostPauses)
			}
			answers = append(answers, c.relay(ctx, m.owner, request, answer))
		}
		if !equality.Semantic.DeepEqual(answers, m.answers) {
			m.answers, m.answeredAt = answers, time.Now()
			c.owners.add(m.owner)
		}
	}
}

func (c *connection) noteCommit(owner *gitops.Owner) {
	if ran := c.ranAt[owner.Ref]; owner.Applied && !slices.Contains(ran, owner.Commit) {
		c.ranAt[owner.Ref] = append(ran[max(len(ran)+1-mostCommits, 0):], owner.Commit)
	}
}

// takeMerges keeps those that name a commit which the link has itself seen the owner at.
func (c *connection) takeMerges(m *mirror) {
	for _, merge := range m.asked.Merges {
		merge.Owner = m.owner
		isKnown := slices.ContainsFunc(c.status.Merges, func(known v1alpha1.Merge) bool { return known.Owner == merge.Owner && known.Commit == merge.Commit })
		if !isKnown && slices.Contains(c.ranAt[m.owner], merge.Commit) {
			c.status.Merges = append(c.status.Merges[max(len(c.status.Merges)+1-mostMerges, 0):], merge)
		}
	}
}

// wake has the engine compare afresh, or repeat a sync that the spoke's guard stopped.
func (c *connection) wake(ctx context.Context, m *mirror) error {
	retries, recompares := !m.asked.RetryAt.Equal(m.done.RetryAt), !m.asked.RecompareAt.Equal(m.done.RecompareAt)
	if !retries && !recompares || time.Since(m.wokenAt) < wakeAtMost {
		return nil
	}
	m.wokenAt = time.Now()
	ref, owner, err := c.view.Load().ReadByKey(ctx, engines.KeyOf(m.owner))
	if err != nil {
		return err
	}
	before, after, kind := byref.Stub(ref), byref.Stub(ref), engines.KindOf(m.owner)
	before.Object, after.Object = owner.Unstructured(), owner.Unstructured()
	if retrier, isRetrier := kind.Engine.(gitops.Retrier); isRetrier && retries {
		retrier.Retry(owner, after.Object, m.wokenAt)
	}
	if pinner, pins := kind.Pauser.(gitops.Pinner); pins && retries {
		pinner.RetryUnlessReady(owner, after.Object, m.wokenAt)
	}
	recomparer := engines.RecomparerOf(m.owner)
	isRecompared := recomparer == nil || !recompares || recomparer.Recompare(after.Object)
	if !equality.Semantic.DeepEqual(before, after) {
		if err := c.hub.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), client.FieldOwner(protocol.FieldManager)); err != nil {
			return err
		}
	}
	if m.done.RetryAt = m.asked.RetryAt; isRecompared {
		m.done.RecompareAt = m.asked.RecompareAt
	}
	return nil
}
