package webhook

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/guard/audit"
	"gitonly.dev/gitonly/internal/guard/coverage"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

type noWindows struct{}

func (noWindows) Cached(object v1alpha1.ObjectRef, now time.Time) breakglass.View {
	return breakglass.View{Object: object, Now: now}
}

func (noWindows) Refresh(_ context.Context, cached breakglass.View) (breakglass.View, error) {
	return cached, nil
}

func recorded(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("../test/recordings/argocd-client-side/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// mutate posts reviews to a guard that has no cluster behind it.
func mutate(t testing.TB, ready func() error) func(review []byte) *httptest.ResponseRecorder {
	t.Helper()
	log := slog.New(slog.NewJSONHandler(io.Discard, nil))
	instruments := metrics.New(prometheus.NewRegistry(), log)
	guard := &guard{catalog: catalog.New(), windows: noWindows{}, metrics: instruments, trail: &audit.Trail{Metrics: instruments, Log: log}}
	guard.catalog.Add(ownership.Kinds(), fieldstest.YAML(t, string(recorded(t, "owner.yaml"))))
	if err := guard.configure(t.Context(), config.Default()); err != nil {
		t.Fatal(err)
	}
	handler := guard.handlers(ready, func(context.Context, string) bool { return true })["/mutate/{secret}"]
	return func(review []byte) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "/mutate", bytes.NewReader(review))
		handler.ServeHTTP(answer, request)
		return answer
	}
}

// A response that does not allow would deny a controller's write, whatever the failure policy says.
func TestAPanicIsAnHTTPErrorAndNeverADenial(t *testing.T) {
	answer := mutate(t, func() error { panic("a fault") })(recorded(t, "hand/scale.json"))
	if answer.Code != http.StatusInternalServerError || strings.Contains(answer.Body.String(), "AdmissionReview") {
		t.Errorf("got %d %s", answer.Code, answer.Body)
	}
}

func TestTheGuardsOwnProbesAreNotTimed(t *testing.T) {
	registry := prometheus.NewRegistry()
	guard := &guard{metrics: metrics.New(registry, slog.New(slog.DiscardHandler))}
	handler := guard.handlers(func() error { return nil }, nil)["/verify-records"]
	timedAfterCreating := func(name string) (calls uint64) {
		review := `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "operation": "CREATE", "dryRun": true,
			"resource": {"group": "gitonly.dev", "resource": "coverages"}, "object": {"metadata": {"name": "` + name + `"}}}}`
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(review)))
		families, _ := registry.Gather()
		for _, family := range families {
			for _, series := range family.GetMetric() {
				calls += series.GetHistogram().GetSampleCount()
			}
		}
		return calls
	}
	if afterProbe, afterOther := timedAfterCreating(coverage.ProbeName), timedAfterCreating("other"); afterProbe != 0 || afterOther != 1 {
		t.Errorf("%d calls were timed after a probe, and %d after another write", afterProbe, afterOther)
	}
}

// BenchmarkDenialOfAWideConfigMap changes one of 5,000 keys, in a review of a megabyte.
func BenchmarkDenialOfAWideConfigMap(b *testing.B) {
	var data, owned strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&data, `"a%04d":"%070d",`, i, i)
		fmt.Fprintf(&owned, `"f:a%04d":{},`, i)
	}
	widen := strings.NewReplacer(`"currency":"EUR"`, data.String()+`"currency":"EUR"`, `"f:currency"`, owned.String()+`"f:currency"`)
	benchmarkDenial(b, []byte(widen.Replace(string(recorded(b, "hand/configmap-value.json")))))
}

// BenchmarkDenialOfALongValue changes the end of a text that is dense with escapes, in a review of a megabyte.
func BenchmarkDenialOfALongValue(b *testing.B) {
	text := strings.Repeat(`key = \"a line of a configuration file\"\n`, 12_000)
	review := bytes.ReplaceAll(recorded(b, "hand/configmap-value.json"), []byte(`"timeout":"`), []byte(`"timeout":"`+text))
	benchmarkDenial(b, review)
}

// BenchmarkDenialOfManyChanges changes each of 5,000 keys.
func BenchmarkDenialOfManyChanges(b *testing.B) {
	var data, owned strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&data, `"a%04d":"%060dVERSION",`, i, i)
		fmt.Fprintf(&owned, `"f:a%04d":{},`, i)
	}
	review := strings.ReplaceAll(string(recorded(b, "hand/configmap-value.json")), `"f:timeout"`, owned.String()+`"f:timeout"`)
	for _, version := range []string{"new", "old"} {
		review = strings.Replace(review, `"data":{"currency"`, `"data":{`+strings.ReplaceAll(data.String(), "VERSION", version)+`"currency"`, 1)
	}
	benchmarkDenial(b, []byte(review))
}

// BenchmarkDenial is for profiles. test/bench compares the whole server with its baselines.
func BenchmarkDenial(b *testing.B) { benchmarkDenial(b, recorded(b, "hand/set-env.json")) }

func benchmarkDenial(b *testing.B, review []byte) {
	post := mutate(b, func() error { return nil })
	b.ReportAllocs()
	for b.Loop() {
		if answer := post(review); !bytes.Contains(answer.Body.Bytes(), []byte(`"allowed":false`)) {
			b.Fatal(answer.Body)
		}
	}
}
