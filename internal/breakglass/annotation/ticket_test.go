package annotation_test

import (
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/internal/breakglass/annotation"
)

func TestWhichTicketAnOpeningGets(t *testing.T) {
	ended := annotation.Values{Until: "2026-03-01T01:00:00Z", Reason: "down", By: "first", Ticket: "INC-1"}
	for name, test := range map[string]struct{ reason, ticket, want, problem string }{
		"a new one":                      {"slow", " INC-2 ", "INC-2", ""},
		"the last one, for its reason":   {"down", "INC-1", "INC-1", ""},
		"not the last one's leftover":    {"slow", "INC-1", "", ""},
		"a link without its credentials": {"slow", "https://me:sesame@tickets.example.com/2", "https://tickets.example.com/2", ""},
		"none that is too long":          {"slow", strings.Repeat("x", 257), strings.Repeat("x", 257), "longer than 256"},
	} {
		sent := annotation.Values{Until: "30m", Reason: test.reason, By: ended.By, Ticket: test.ticket}
		got := annotation.Interpret(annotation.Write{Old: ended, New: sent, User: "me", Now: now, MaxDuration: time.Hour})
		if got.Result.Ticket != test.want || (got.Problem == nil) != (test.problem == "") || got.Problem != nil && !strings.Contains(got.Problem.Error(), test.problem) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
