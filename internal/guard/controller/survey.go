package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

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
	// restFactor keeps a replica in a large cluster from listing for more than a hundredth of its time.
	restFactor = 100
)

// Survey keeps the marks of unknown owners on the Roster. Once there are none, it lists nothing.
type Survey struct {
	live    client.Client
	lists   *catalog.Source
	cluster func() ownership.Cluster

	// dueAt is when to look whether the marks are still there, or to try again after a failure.
	dueAt  time.Time
	failed bool
}

// NewSurvey lists under a user agent of its own, so that the API server's log tells those calls from the ones that a write waits for.
func NewSurvey(connection *rest.Config, live client.Client, cluster func() ownership.Cluster) (*Survey, error) {
	connection = rest.CopyConfig(connection)
	connection.UserAgent = "gitonly-survey"
	lists, err := catalog.NewSource(connection)
	return &Survey{live: live, lists: lists, cluster: cluster}, err
}

// Keep is to be called often, once the catalog has been filled.
func (s *Survey) Keep(ctx context.Context) error {
	cluster := s.cluster()
	cluster.Reader = s.lists
	before := cluster.Roster()
	switch {
	case before.UID == "":
		return nil
	// The guard then sees no creates, so it must look again if that value is ever unset.
	case cluster.Config.NoUnlinkedHubs:
		return s.write(ctx, before, nil, nil)
	case cluster.IsSurveyed() && len(before.UnknownMarks) == 0:
		return nil
	}
	isUrgent := !cluster.IsSurveyed() || slices.ContainsFunc(before.UnknownMarks, cluster.IsExplained)
	if cluster.Now.Before(s.dueAt) && (s.failed || !isUrgent) {
		return nil
	}
	marks, err := cluster.Survey(ctx)
	s.dueAt, s.failed = time.Now().Add(min(longestRest, max(shortestRest, restFactor*time.Since(cluster.Now)))), err != nil
	if err != nil {
		return fmt.Errorf("looking for the marks of a hub: %w", err)
	}
	at := before.SurveyedAt
	if !cluster.IsSurveyed() {
		// With a clock that is behind, this survey would seem older than the link.
		at = new(metav1.NewTime(slices.MaxFunc([]time.Time{cluster.Now, cluster.LastLinkedAt()}, time.Time.Compare)))
	}
	return s.write(ctx, before, at, marks)
}

// write gives way if another replica has written since this survey began, as that result may be the newer one.
func (s *Survey) write(ctx context.Context, before *v1alpha1.Roster, at *metav1.Time, marks []v1alpha1.UnknownMark) error {
	isAsBefore := func(at *metav1.Time, marks []v1alpha1.UnknownMark) bool {
		return at.Equal(before.SurveyedAt) && slices.Equal(marks, before.UnknownMarks)
	}
	if isAsBefore(at, marks) {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var record v1alpha1.Roster
		if err := s.live.Get(ctx, client.ObjectKey{Name: v1alpha1.RosterName}, &record); err != nil || !isAsBefore(record.SurveyedAt, record.UnknownMarks) {
			return client.IgnoreNotFound(err)
		}
		record.SurveyedAt, record.UnknownMarks = at, marks
		return s.live.Update(ctx, &record)
	})
}
