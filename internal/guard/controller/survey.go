package controller

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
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

// Survey keeps the latest mark of an unknown owner on the Roster.
type Survey struct {
	live    client.Client
	lists   *catalog.Source
	cluster func() ownership.Cluster

	dueAt time.Time
	// explained is the mark for which a survey has been brought forward.
	explained v1alpha1.ObjectRef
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
	// A mark that is explained now may have hidden an earlier one.
	if mark := before.UnknownMark; mark != nil && mark.Object != s.explained && cluster.IsExplained(mark) {
		s.dueAt, s.explained = time.Time{}, mark.Object
	}
	if cluster.Config.NoUnlinkedHubs || before.UID == "" || cluster.Now.Before(s.dueAt) {
		return nil
	}
	latest, err := cluster.Survey(ctx)
	s.dueAt = time.Now().Add(min(longestRest, max(shortestRest, restFactor*time.Since(cluster.Now))))
	if err == nil && (!before.Surveyed || !equality.Semantic.DeepEqual(before.UnknownMark, latest)) {
		err = s.write(ctx, before, latest)
	}
	if err != nil {
		return fmt.Errorf("looking for the marks of a hub: %w", err)
	}
	return nil
}

// write gives way if another replica has written since this survey began, as that result may be the newer one.
func (s *Survey) write(ctx context.Context, before *v1alpha1.Roster, latest *v1alpha1.UnknownMark) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var record v1alpha1.Roster
		if err := s.live.Get(ctx, client.ObjectKey{Name: v1alpha1.RosterName}, &record); err != nil {
			return client.IgnoreNotFound(err)
		}
		if record.Surveyed != before.Surveyed || !equality.Semantic.DeepEqual(record.UnknownMark, before.UnknownMark) {
			return nil
		}
		record.Surveyed, record.UnknownMark = true, latest
		return s.live.Update(ctx, &record)
	})
}
