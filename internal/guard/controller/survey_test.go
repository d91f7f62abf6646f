package controller

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

func TestWhichGapsASurveyMakesUpFor(t *testing.T) {
	const surveyedAt, open = 100, 0
	gap := func(cause v1alpha1.GapCause, from, to int64) v1alpha1.Gap {
		made := v1alpha1.Gap{Cause: cause, From: metav1.Unix(from, 0)}
		if to != open {
			made.To = new(metav1.Unix(to, 0))
		}
		return made
	}
	down, unreachable := v1alpha1.GapGuardDown, v1alpha1.GapGuardUnreachable
	for name, test := range map[string]struct {
		gaps []v1alpha1.Gap
		want int64
	}{
		"one that was surveyed":  {[]v1alpha1.Gap{gap(down, 90, surveyedAt)}, never.Unix()},
		"one that has not ended": {[]v1alpha1.Gap{gap(unreachable, 110, open)}, never.Unix()},
		"a link that was down":   {[]v1alpha1.Gap{gap(v1alpha1.GapLinkDown, 110, 120)}, never.Unix()},
		"two since":              {[]v1alpha1.Gap{gap(down, 10, 20), gap(down, 130, 140), gap(unreachable, 95, 150)}, 95},
		"one beside an open one": {[]v1alpha1.Gap{gap(unreachable, 105, open), gap(down, 130, 140)}, 105},
	} {
		if got := missedSince(test.gaps, time.Unix(surveyedAt, 0)).Unix(); got != test.want {
			t.Errorf("%s: got %d", name, got)
		}
	}
}
