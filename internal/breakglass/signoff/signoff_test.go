package signoff

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

var end = time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC)

func reviewedOnce() *v1alpha1.BreakGlass {
	return &v1alpha1.BreakGlass{
		Spec: v1alpha1.BreakGlassSpec{Grants: []v1alpha1.Grant{{By: "opener"}, {By: "extender"}}, ExpiresAt: metav1.NewTime(end)},
		Status: v1alpha1.BreakGlassStatus{
			Changes: []v1alpha1.Change{{By: "writer"}}, Parts: []v1alpha1.PartSummary{{By: []string{"early-writer"}}},
			Reviews: []v1alpha1.Review{{By: "first", Comment: "fine"}},
		},
	}
}

func TestWhichSignOffsAreRefused(t *testing.T) {
	type reviews = []v1alpha1.Review
	earlier, good := reviewedOnce().Status.Reviews[0], v1alpha1.Review{Comment: "checked"}
	for name, c := range map[string]struct {
		user string
		sent reviews
		now  time.Time
		want string
	}{
		"the opener's":            {"opener", reviews{earlier, good}, end, "opened or extended"},
		"in other capitals":       {"Opener", reviews{earlier, good}, end, "opened or extended"},
		"an extender's":           {"extender", reviews{earlier, good}, end, "opened or extended"},
		"a writer's":              {"writer", reviews{earlier, good}, end, "wrote under"},
		"an early writer's":       {"Early-Writer", reviews{earlier, good}, end, "wrote under"},
		"before the end":          {"reviewer", reviews{earlier, good}, end.Add(-time.Second), "once it has ended"},
		"with no comment":         {"reviewer", reviews{earlier, {Comment: " \n"}}, end, "comment is required"},
		"with the placeholder":    {"reviewer", reviews{earlier, {Comment: Placeholder}}, end, "comment is required"},
		"with too long a comment": {"reviewer", reviews{earlier, {Comment: strings.Repeat("x", 1001)}}, end, "longer than 1000"},
		"two at once":             {"reviewer", reviews{earlier, good, good}, end, "adds one review"},
		"in place of another":     {"reviewer", reviews{good, good}, end, "changes no other"},
		"taking one back":         {"first", nil, end, "changes no other"},
	} {
		if _, err := Stamp(reviewedOnce(), c.sent, c.user, c.now); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestTheGuardSaysWhoSignedOffAndWhen(t *testing.T) {
	record := reviewedOnce()
	forged := v1alpha1.Review{By: "someone-else", At: &metav1.Time{}, Comment: " checked ", Ticket: "https://me:sesame@tickets.example.com/7"}
	review, err := Stamp(record, append(record.Status.Reviews, forged), "reviewer", end)
	if err != nil || review.By != "reviewer" || !review.At.Time.Equal(end) || review.Comment != "checked" || review.Ticket != "https://tickets.example.com/7" {
		t.Errorf("got %+v, %v", review, err)
	}
}
