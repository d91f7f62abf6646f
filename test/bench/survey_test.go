//go:build linux

package bench

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/test/cluster"
)

// BenchmarkSurvey measures the search for a hub's marks.
func BenchmarkSurvey(b *testing.B) {
	const apps, objectsEach = 100, 100
	c := clusterWithDrift(b, apps, objectsEach)
	source, err := catalog.NewSource(c.Admin.Config())
	cluster.Must(b, err)
	// With an empty catalog every mark is unknown, which is the most work.
	survey, get := interleaved(b, 5, func() error {
		if marks, err := ownership.New(catalog.New(), config.Default(), source).Survey(b.Context(), time.Time{}); len(marks) == 0 {
			return errors.Join(errors.New("no mark was found"), err)
		}
		return nil
	}, func() error {
		return c.Admin.Kubectl(b, "get", "-A", "deployments,services,configmaps,serviceaccounts,ingresses").Err()
	})
	what := fmt.Sprintf("A survey of marks: %d objects", apps*objectsEach)
	results.ratio(what, survey, "kubectl get", get, 1)

	guard := c.InstallGuard(b, cluster.GuardOptions{Values: cluster.Values{"replicas": 1}})
	cluster.Eventually(b, func() error {
		var roster v1alpha1.Roster
		if err := c.Client.Get(b.Context(), client.ObjectKey{Name: v1alpha1.RosterName}, &roster); roster.SurveyedAt == nil || len(roster.UnknownMarks) > 0 {
			return errors.Join(fmt.Errorf("surveyed at %v, with the marks %v", roster.SurveyedAt, roster.UnknownMarks), err)
		}
		return nil
	})
	results.amount(what+", the guard's peak memory", mebibytes(b, guard.Replicas()[0].Process(), peakResident), " MiB", 150)
}
