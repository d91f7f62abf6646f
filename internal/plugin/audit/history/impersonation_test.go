package history

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
)

func TestAnAuditorSeesWhoActedAsSomeoneElse(t *testing.T) {
	asDev := func(line logLine) logLine { return line.with("impersonatedUser", map[string]any{"username": "dev"}) }
	log := logOf(
		asDev(request(1, 403).judged(decision(v1alpha1.VerdictDenied, "dev"))),
		request(2, 403).judged(decision(v1alpha1.VerdictDenied, "dev")).with("user", map[string]any{"username": "dev"}),
		asDev(request(3, 200).judged(inWindow(v1alpha1.VerdictWindowOpened, "dev", "see https://a:sesame@ci.example.com", 30))),
		asDev(request(4, 200).judged(inWindow(v1alpha1.VerdictBreakGlass, "dev", "INC-1", 30))),
		asDev(request(5, 200).judged(inWindow(v1alpha1.VerdictWindowExtended, "dev", "INC-1", 40))),
		asDev(request(6, 200).judged(inWindow(v1alpha1.VerdictWindowClosed, "dev", "", 40))),
	)
	h := read(t, Filter{Users: []string{"ops"}}, log)
	if len(h.Rows()) != 5 || strings.Contains(toJSON(h), "sesame") {
		t.Errorf("got %s", toJSON(h))
	}
	for _, row := range h.Rows() {
		if row.User != "dev" || row.Impersonator != "ops" || row.Count != 1 {
			t.Errorf("got %+v", row)
		}
	}
}
