package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
)

const (
	shortestRest, longestRest = time.Minute, time.Hour
	// These keep a replica in a large cluster from listing for more than a hundredth of its time, or a tenth when there is news.
	restFactor, urgentRestFactor = 100, 10
)

// never is later than any object's creation.
var never = time.Unix(1<<40, 0)

// Survey keeps the marks of unknown owners on the Roster. While there are none, and the guard misses nothing, it lists nothing.
type Survey struct {
	live    client.Client
	cached  client.Reader
	lists   *catalog.Source
	cluster func() ownership.Cluster

	// dueAt is when to look whether the marks are still there. No survey starts before restsUntil.
	dueAt, restsUntil time.Time
}

// NewSurvey lists under a user agent of its own, so that the API server's log tells those calls from the ones that a write waits for.
func NewSurvey(connection *rest.Config, live client.Client, cached client.Reader, cluster func() ownership.Cluster) (*Survey, error) {
	connection = rest.CopyConfig(connection)
	connection.UserAgent = "gitonly-survey"
	lists, err := catalog.NewSource(connection)
	return &Survey{live: live, cached: cached, lists: lists, cluster: cluster}, err
}

// Keep is to be called often, once the catalog has been filled.
func (s *Survey) Keep(ctx context.Context) error {
	cluster := s.cluster()
	cluster.Reader = s.lists
	before := resultIn(cluster.Roster())
	switch {
	case cluster.Roster().UID == "" || cluster.Now.Before(s.restsUntil):
		return nil
	// The guard then sees no creates, so it must look again if that value is ever unset.
	case cluster.Config.NoUnlinkedHubs:
		return s.write(ctx, before, surveyResult{})
	}
	next, since := before, time.Time{}
	if cluster.IsSurveyed() {
		var coverage v1alpha1.Coverage
		// A record that cannot be read is reported elsewhere.
		_ = s.cached.Get(ctx, client.ObjectKey{Name: v1alpha1.CoverageName}, &coverage, client.UnsafeDisableDeepCopy)
		since = missedSince(coverage.Status.Gaps, before.At.Time)
	}
	if since.Before(never) {
		next.At, next.Hubs = new(metav1.NewTime(cluster.Now)), cluster.HubIDs()
	} else if len(before.Marks) == 0 || cluster.Now.Before(s.dueAt) && !slices.ContainsFunc(before.Marks, cluster.IsExplained) {
		return nil
	}
	var err error
	next.Marks, err = cluster.Survey(ctx, since)
	took := time.Since(cluster.Now)
	s.dueAt, s.restsUntil = time.Now().Add(min(longestRest, max(shortestRest, restFactor*took))), time.Now().Add(urgentRestFactor*took)
	if err == nil {
		err = s.write(ctx, before, next)
	}
	if err != nil {
		s.restsUntil = s.dueAt
		return fmt.Errorf("looking for the marks of a hub: %w", err)
	}
	return nil
}

// missedSince is never, unless a time in which creates went unseen has ended since the last survey. It is then the earliest start of those.
func missedSince(gaps []v1alpha1.Gap, surveyedAt time.Time) time.Time {
	since, hasEnded := never, false
	for _, gap := range gaps {
		// One that is still open counts too, since its end may be dated back to before this survey.
		if gap.Cause != v1alpha1.GapLinkDown && gap.Cause != v1alpha1.GapMisconfigured && (gap.To == nil || gap.To.After(surveyedAt)) {
			since, hasEnded = slices.MinFunc([]time.Time{since, gap.From.Time}, time.Time.Compare), hasEnded || gap.To != nil
		}
	}
	if !hasEnded {
		return never
	}
	return since
}

// surveyResult is the part of the Roster that a Survey keeps.
type surveyResult struct {
	At    *metav1.Time
	Hubs  []string
	Marks []v1alpha1.UnknownMark
}

func resultIn(roster *v1alpha1.Roster) surveyResult {
	return surveyResult{roster.SurveyedAt, roster.SurveyedHubs, roster.UnknownMarks}
}

// write gives way if another replica has written since this survey began, as that result may be the newer one.
func (s *Survey) write(ctx context.Context, before, next surveyResult) error {
	if equality.Semantic.DeepEqual(before, next) {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var record v1alpha1.Roster
		if err := s.live.Get(ctx, client.ObjectKey{Name: v1alpha1.RosterName}, &record); err != nil || !equality.Semantic.DeepEqual(resultIn(&record), before) {
			return client.IgnoreNotFound(err)
		}
		record.SurveyedAt, record.SurveyedHubs, record.UnknownMarks = next.At, next.Hubs, next.Marks
		return s.live.Update(ctx, &record)
	})
}
