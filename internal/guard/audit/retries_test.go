package audit

import (
	"cmp"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gitonly.dev/gitonly/api/v1alpha1"
)

func TestAWriteThatIsAdmittedAgainCountsOnce(t *testing.T) {
	type write struct {
		verdict   v1alpha1.Verdict
		user      string
		object    types.UID
		operation string
		values    uint64
		at        time.Duration
	}
	for name, test := range map[string]struct {
		writes []write
		want   int
	}{
		"two retries":                  {[]write{{}, {at: time.Millisecond}, {at: time.Second}}, 1},
		"another user's in between":    {[]write{{}, {user: "other"}, {}}, 2},
		"other values":                 {[]write{{values: 1}, {values: 2}}, 2},
		"there and back again":         {[]write{{values: 1}, {values: 2}, {values: 1}}, 3},
		"another object":               {[]write{{}, {object: "other"}}, 2},
		"an update, then a deletion":   {[]write{{}, {operation: "DELETE"}}, 2},
		"another verdict":              {[]write{{}, {verdict: v1alpha1.VerdictWarned}}, 2},
		"denials":                      {[]write{{verdict: v1alpha1.VerdictDenied}, {verdict: v1alpha1.VerdictDenied}}, 2},
		"a fight with the engine":      {[]write{{}, {at: retryPeriod}, {at: 2 * retryPeriod}}, 3},
		"a fight that never gives way": {[]write{{}, {at: retryPeriod / 2}, {at: retryPeriod}}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			var r retries
			start, count := time.Now(), 0
			for _, w := range test.writes {
				decision := &v1alpha1.Decision{
					Verdict: cmp.Or(w.verdict, v1alpha1.VerdictAllowed), User: w.user, Operation: w.operation, Object: v1alpha1.ObjectRef{UID: w.object},
				}
				if !r.isRetry(decision, w.values, start.Add(w.at)) {
					count++
				}
			}
			if count != test.want {
				t.Errorf("counted %d writes, want %d", count, test.want)
			}
			if r.forgetOld(start.Add(3 * retryPeriod)); len(r.latest) > 0 {
				t.Errorf("%d old writes are still remembered", len(r.latest))
			}
		})
	}
}
