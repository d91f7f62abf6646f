package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

var (
	checkout = v1alpha1.ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "checkout"}
	shopApp  = v1alpha1.ObjectRef{Group: "argoproj.io", Kind: "Application", Namespace: "argocd", Name: "shop"}
	shop     = &v1alpha1.OwnerRef{Engine: "Argo CD", Kind: "Application", Namespace: "argocd", Name: "shop"}
	replicas = v1alpha1.Field{Path: "spec.replicas", Class: v1alpha1.ClassDeclared, From: "3", To: "10"}
)

func decision(verdict v1alpha1.Verdict, user string) v1alpha1.Decision {
	return v1alpha1.Decision{
		Verdict: verdict, User: user, Operation: operationUpdate, Object: checkout, Owner: shop, Fields: []v1alpha1.Field{replicas},
	}
}

func inWindow(verdict v1alpha1.Verdict, user, reason string, untilMinute int) v1alpha1.Decision {
	d := decision(verdict, user)
	d.Reason, d.Window, d.Until = reason, "argocd/shop-1", &metav1.Time{Time: atMinute(untilMinute)}
	if verdict != v1alpha1.VerdictBreakGlass {
		d.Object, d.Fields = shopApp, nil
	}
	return d
}

// atMinute counts from six in the morning, so that everything is over by noon.
func atMinute(minute int) time.Time { return noon.Add(time.Duration(minute-6*60) * time.Minute) }

type logLine map[string]any

func request(minute, code int) logLine {
	return logLine{
		"kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": fmt.Sprint("id-", minute), "stage": "ResponseComplete",
		"requestReceivedTimestamp": atMinute(minute), "verb": "patch", "requestURI": "/apis/apps/v1/namespaces/shop/deployments/checkout",
		"user":           map[string]any{"username": "ops"},
		"objectRef":      map[string]any{"resource": "deployments", "namespace": "shop", "name": "checkout"},
		"responseStatus": map[string]any{"code": code},
		"annotations":    map[string]string{},
	}
}

func (l logLine) with(key string, value any) logLine { l[key] = value; return l }

func (l logLine) annotated(key, value string) logLine {
	l["annotations"].(map[string]string)[key] = value
	return l
}

func (l logLine) decided(webhook string, d v1alpha1.Decision) logLine {
	return l.annotated(webhook+"/verdict", string(d.Verdict)).annotated(webhook+"/decision", toJSON(d))
}

func (l logLine) judged(d v1alpha1.Decision) logLine { return l.decided(v1alpha1.ValidatingWebhook, d) }

func (l logLine) failedOpen(webhook string) logLine {
	return l.annotated("failed-open.mutation.webhook.admission.k8s.io/round_0_index_3", webhook)
}

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func logOf(lines ...logLine) string {
	var log strings.Builder
	for _, line := range lines {
		log.WriteString(toJSON(line) + "\n")
	}
	return log.String()
}

func gzipped(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return compressed.String()
}

func read(t *testing.T, filter Filter, logs ...string) *History {
	t.Helper()
	reader := NewLogReader(filter, noon)
	for _, log := range logs {
		if err := reader.Read(t.Context(), "audit.log", strings.NewReader(log)); err != nil {
			t.Fatal(err)
		}
	}
	return reader.History()
}

func expectRows(t *testing.T, h *History, want ...string) {
	t.Helper()
	var got []string
	for _, row := range h.Rows() {
		got = append(got, fmt.Sprintf("%s %s %s x%d", row.LastSeen.Format("15:04"), row.Verdict, row.Who(), row.Count))
	}
	if !slices.Equal(got, want) {
		t.Errorf("rows are %q, want %q", got, want)
	}
}

func TestAnAuditorSeesEachRequestOnceWithRepeatsFolded(t *testing.T) {
	denied := decision(v1alpha1.VerdictDenied, "dev")
	log := logOf(
		request(1, 0).with("stage", "RequestReceived"),
		request(1, 403).judged(denied),
		request(2, 403).judged(denied).decided(v1alpha1.MutatingWebhook, denied),
		request(3, 403).judged(denied).with("auditID", "id-1"),
		request(4, 200),
		request(5, 200).judged(denied).with("requestURI", "/apis/apps/v1/namespaces/shop/deployments/checkout?dryRun=All"),
		request(61, 403).judged(denied),
	)
	expectRows(t, read(t, Filter{}, log, log), "06:03 denied dev x3", "07:01 denied dev x1")
}

func TestAnAuditorSeesOnlyWritesThatReallySlippedThrough(t *testing.T) {
	const ours = v1alpha1.MutatingWebhook
	h := read(t, Filter{}, logOf(
		request(1, 200).failedOpen(ours).with("impersonatedUser", map[string]any{"username": "dev"}),
		request(2, 200).annotated("failed-open.validating.webhook.admission.k8s.io/round_0_index_0", v1alpha1.ValidatingWebhook),
		request(3, 500).failedOpen(ours),
		request(4, 200).failedOpen("policy.example.com").annotated("mutation.webhook.admission.k8s.io/round_0_index_1", ours),
		request(5, 200).failedOpen(ours).judged(decision(v1alpha1.VerdictWarned, "dev")),
		request(6, 200).failedOpen(ours).with("verb", "delete").with("requestObject", map[string]any{"dryRun": []string{"All"}}),
	))
	expectRows(t, h, "06:01 failed-open dev x1", "06:02 failed-open ops x1", "06:05 warned dev x1")
}

func windowLog() (earlier, later string) {
	return logOf(
			request(0, 200).decided(v1alpha1.MutatingWebhook, inWindow(v1alpha1.VerdictWindowOpened, "oncall", "INC-1", 30)),
			request(5, 200).judged(inWindow(v1alpha1.VerdictBreakGlass, "dev", "INC-1", 30)),
			request(6, 409).judged(inWindow(v1alpha1.VerdictBreakGlass, "dev", "INC-1", 30)),
		), logOf(
			request(25, 200).judged(inWindow(v1alpha1.VerdictWindowExtended, "oncall", "INC-1 goes on", 90)),
			request(80, 200).judged(inWindow(v1alpha1.VerdictWindowClosed, "lead", "", 90)),
		)
}

func TestAnAuditorSeesAWindowRebuiltFromRotatedLogsInAnyOrder(t *testing.T) {
	earlier, later := windowLog()
	h := read(t, Filter{}, later, earlier)
	expectRows(t, h, "06:00 window-opened oncall x1", "06:05 break-glass dev x1", "06:25 window-extended oncall x1", "07:20 window-closed lead x1")
	if w := h.Windows[0]; w.Reason != "INC-1" || w.Target != shopApp || !w.EndsAt.Equal(atMinute(80)) || w.State != StateEnded ||
		w.Inferred || w.Changes[0].Field != replicas || w.Changes[0].Outcome != "" {
		t.Errorf("the window is %s", toJSON(w))
	}
}

func TestAnAuditorIsToldWhenTheLogMissesAWindowsOpening(t *testing.T) {
	h := read(t, Filter{}, logOf(request(5, 200).judged(inWindow(v1alpha1.VerdictBreakGlass, "dev", "INC-1", 400))))
	if w := h.Windows[0]; !w.Inferred || w.State != v1alpha1.StateOpen || len(w.Changes) != 1 || len(w.Extensions) != 0 {
		t.Errorf("the window is %s", toJSON(w))
	}
}

func TestAnAuditorNarrowsTheHistory(t *testing.T) {
	named, unnamed := decision(v1alpha1.VerdictDenied, "argocd-server"), decision(v1alpha1.VerdictWarned, "argocd-server")
	named.ViaUI, named.InitiatedBy, unnamed.ViaUI, unnamed.Owner = true, "dev", true, nil
	earlier, later := windowLog()
	log := earlier + later + logOf(request(100, 403).judged(named), request(110, 200).judged(unnamed))

	const (
		opened, changed, extended = "06:00 window-opened oncall x1", "06:05 break-glass dev x1", "06:25 window-extended oncall x1"
		closed, denied, warned    = "07:20 window-closed lead x1", "07:40 denied dev x1", "07:50 warned unattributed x1"
	)
	for name, c := range map[string]struct {
		filter Filter
		want   []string
	}{
		"to a person, in the UI too":             {Filter{Users: []string{"Dev"}}, []string{changed, denied}},
		"to what nobody can be named for":        {Filter{Users: []string{Unattributed}}, []string{warned}},
		"to the UI's own account":                {Filter{Users: []string{"argocd-server"}}, []string{denied, warned}},
		"to an app":                              {Filter{Apps: []string{"argocd/shop"}, Since: atMinute(95)}, []string{denied}},
		"to an app of the same name elsewhere":   {Filter{Apps: []string{"team/shop"}}, nil},
		"to a namespace that a window reached":   {Filter{Namespace: "shop"}, []string{changed, denied, warned}},
		"to a period that began inside a window": {Filter{Since: atMinute(70), Until: atMinute(100)}, []string{opened, extended, closed}},
		"to a verdict":                           {Filter{Verdicts: []v1alpha1.Verdict{v1alpha1.VerdictWarned}}, []string{warned}},
	} {
		t.Run(name, func(t *testing.T) { expectRows(t, read(t, c.filter, log), c.want...) })
	}
}

func TestAnAuditorCountsByPersonAndField(t *testing.T) {
	two := decision(v1alpha1.VerdictWouldDeny, "dev")
	two.Fields = append(two.Fields, v1alpha1.Field{Path: "spec.paused"})
	h := read(t, Filter{}, logOf(request(1, 403).judged(decision(v1alpha1.VerdictDenied, "dev")), request(2, 200).judged(two), request(3, 200).judged(two)))
	h.Summarize([]Dimension{ByUser, ByField})

	want := `[{"key":{"field":"spec.replicas","user":"dev"},"count":3,"firstSeen":"2026-03-31T06:01:00Z","lastSeen":"2026-03-31T06:03:00Z","verdicts":{"denied":1,"would-deny":2}},` +
		`{"key":{"field":"spec.paused","user":"dev"},"count":2,"firstSeen":"2026-03-31T06:02:00Z","lastSeen":"2026-03-31T06:03:00Z","verdicts":{"would-deny":2}}]`
	if got := toJSON(h.Groups); got != want {
		t.Errorf("groups are\n%s\nwant\n%s", got, want)
	}
}

func TestAnAuditorsLogReadsTheSameHoweverItWasSaved(t *testing.T) {
	first, second := request(1, 403).judged(decision(v1alpha1.VerdictDenied, "zoë")), request(2, 403).judged(decision(v1alpha1.VerdictDenied, "zoë"))
	log := logOf(first, second)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(log)
	if err != nil {
		t.Fatal(err)
	}
	for name, saved := range map[string]string{
		"gzipped":                    gzipped(log),
		"as two gzips joined":        gzipped(logOf(first)) + gzipped(logOf(second)),
		"by Notepad":                 "\ufeff" + strings.ReplaceAll(log, "\n", "\r\n\r\n"),
		"by PowerShell":              utf16,
		"without a last line break":  strings.TrimSpace(log),
		"by a collector with a time": "2026-03-31T06:01:00Z stdout F " + logOf(first) + "2026-03-31T06:02:00Z stdout F " + logOf(second),
		"with no dots in its keys":   strings.NewReplacer("validate.gitonly.dev/", "validate_gitonly_dev/", "mutate.gitonly.dev/", "mutate_gitonly_dev/").Replace(log),
		"by the webhook backend":     logOf(logLine{"kind": "EventList", "items": []logLine{first, second}}),
	} {
		t.Run(name, func(t *testing.T) {
			h := read(t, Filter{}, saved)
			expectRows(t, h, "06:02 denied zoë x2")
			if source := h.Source.AuditLogs[0]; source.DamagedLines > 0 || source.Truncated {
				t.Errorf("the source is %+v", source)
			}
		})
	}
}

func TestAnAuditorLearnsHowMuchOfALogWasDamaged(t *testing.T) {
	denial := func(minute int) string {
		return logOf(request(minute, 403).judged(decision(v1alpha1.VerdictDenied, "dev")))
	}
	log := denial(1) + "\n" +
		logOf(request(2, 200))[:90] + "\n" +
		denial(3)[:400] + "\n" +
		logOf(request(4, 403).annotated(v1alpha1.ValidatingWebhook+"/decision", "{")) +
		"\x00\x00\x00\n" +
		logOf(request(5, 200).with("responseObject", strings.Repeat("x", 2*maxLineBytes))) +
		denial(6)

	h := read(t, Filter{}, log)
	expectRows(t, h, "06:06 denied dev x2")
	if got, want := h.Source.AuditLogs[0], (LogSource{File: "audit.log", Lines: 7, DamagedLines: 4, FirstDamagedLine: 3, OversizedLines: 1}); got != want {
		t.Errorf("the source is %+v, want %+v", got, want)
	}

	compressed := gzipped(denial(1) + denial(2))
	h = read(t, Filter{}, compressed[:len(compressed)-4])
	expectRows(t, h, "06:02 denied dev x2")
	if !h.Source.AuditLogs[0].Truncated {
		t.Error("a gzip that breaks off was taken for whole")
	}
}

func TestAnAuditorWhoPassesAnotherKindOfFileIsNotToldThatNothingHappened(t *testing.T) {
	indented, err := json.MarshalIndent(request(1, 403).judged(decision(v1alpha1.VerdictDenied, "dev")), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"the guard's own log":       `{"level":"info","msg":"decision","verdict":"denied"}`,
		"the legacy format":         `2026-03-31T06:00:00Z AUDIT: id="1" stage="ResponseComplete"`,
		"indented JSON":             string(indented),
		"a gzip with nothing whole": gzipped(string(indented))[:14],
	} {
		err := NewLogReader(Filter{}, noon).Read(t.Context(), "some.log", strings.NewReader(content))
		if err == nil || !strings.Contains(err.Error(), "some.log is not an audit log") {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestALogThatWouldBeMisreadIsRefusedWithTheCause(t *testing.T) {
	other, denial := request(1, 200), request(2, 403).judged(decision(v1alpha1.VerdictDenied, "zoë"))
	for _, c := range []struct{ content, cause string }{
		{logOf(logLine{"record": other}, logLine{"record": denial}), "line 2 has its audit event inside another object"},
		{logOf(logLine{"log": logOf(other)}, logLine{"log": logOf(denial)}), "line 2 has its audit event inside another object"},
		{strings.ReplaceAll(logOf(other, denial), "ë", "\xeb"), "line 2 is not in UTF-8"},
	} {
		err := NewLogReader(Filter{}, noon).Read(t.Context(), "some.log", strings.NewReader(c.content))
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%.60s: the error is %v", c.content, err)
		}
	}
}

func TestACredentialThatAnEarlierReleaseLoggedIsConcealed(t *testing.T) {
	denied := decision(v1alpha1.VerdictDenied, "dev")
	denied.Fields = []v1alpha1.Field{{Path: "spec.containers[app].env[DB_PASSWORD].value", To: `"sesame"`}, {Path: "spec.containers[app].args", To: `["-v","--password=sesame`}}
	if got := toJSON(read(t, Filter{}, logOf(request(1, 403).judged(denied)))); strings.Contains(got, "sesame") || !strings.Contains(got, "DB_PASSWORD") {
		t.Errorf("got %s", got)
	}
}
