package history

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhenNothingWasBeingRefused(t *testing.T) {
	change := func(minute int, namespace, from string) modeChange {
		return modeChange{atMinute(minute), namespace, from}
	}
	for name, c := range map[string]struct {
		mode, shopMode, namespace string
		changes                   []modeChange
		want                      string
	}{
		"always enforcing":           {mode: "enforce"},
		"always warning":             {mode: "warn", want: "warn 0-"},
		"a trial, and then enforced": {mode: "enforce", changes: []modeChange{change(10, "", "audit"), change(30, "", "warn")}, want: "audit 0-10, warn 10-30"},
		"switched off for a while":   {mode: "enforce", changes: []modeChange{change(10, "", "enforce"), change(20, "", "warn")}, want: "warn 10-20"},
		"another namespace's mode":   {mode: "enforce", namespace: "shop", changes: []modeChange{change(10, "lab", "warn")}},
		"a namespace that opted in":  {mode: "warn", shopMode: "enforce", namespace: "shop", changes: []modeChange{change(10, "shop", "")}, want: "warn 0-10"},
		"the same mode, twice over": {
			mode: "enforce", shopMode: "warn", namespace: "shop", changes: []modeChange{change(10, "shop", ""), change(20, "", "warn")}, want: "warn 0-",
		},
	} {
		coverage := Coverage{WatchedSince: atMinute(0), Mode: c.mode, NamespaceModes: map[string]string{"shop": c.shopMode}}
		coverage.findUnenforced(c.changes, c.namespace)
		var got []string
		for _, gap := range coverage.Unenforced {
			text := fmt.Sprintf("%s %.0f-", gap.Detail, gap.From.Sub(atMinute(0)).Minutes())
			if !gap.To.IsZero() {
				text += fmt.Sprintf("%.0f", gap.To.Sub(atMinute(0)).Minutes())
			}
			got = append(got, text)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
