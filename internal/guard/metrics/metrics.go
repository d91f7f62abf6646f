// Package metrics defines what the guard exports to Prometheus. The names are a public interface.
package metrics

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/misconfig"
	"gitonly.dev/gitonly/internal/version"
)

// Stage is where an error happened.
type Stage string

// The stages.
const (
	StageReview       Stage = "review"
	StageWatch        Stage = "watch"
	StageLookup       Stage = "lookup"
	StagePolicy       Stage = "policy"
	StageIgnoreRule   Stage = "ignore-rule"
	StageWindow       Stage = "window"
	StageAudit        Stage = "audit"
	StageCertificate  Stage = "certificate"
	StageConfig       Stage = "config"
	StageNotification Stage = "notification"
)

// Reasons for which a record is dropped before it is written.
const (
	DroppedQueueFull = "queue-full"
	DroppedRefused   = "refused"
	DroppedShutdown  = "shutdown"
)

// Metrics are the guard's instruments.
type Metrics struct {
	Decisions         *prometheus.CounterVec
	Duration          *prometheus.HistogramVec
	Holds             prometheus.Counter
	RecordsWritten    prometheus.Counter
	RecordsDropped    *prometheus.CounterVec
	RecordsDiscarded  *prometheus.CounterVec
	CertificateExpiry prometheus.Gauge
	ConfigValid       prometheus.Gauge
	CallsArrive       prometheus.Gauge
	CRDMissing        *prometheus.GaugeVec

	mode          *prometheus.GaugeVec
	misconfigured *prometheus.GaugeVec
	errors        *prometheus.CounterVec
	strangers     prometheus.Counter
	strangerLog   rate.Sometimes
	log           *slog.Logger
}

// New registers the instruments. Errors are logged as well as counted.
func New(registry prometheus.Registerer, log *slog.Logger) *Metrics {
	factory := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		Decisions: counters("gitonly_decisions_total", "Verdicts on writes to managed objects, dry runs aside.", "verdict", "actor"),
		Duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "gitonly_request_duration_seconds", Help: "Time taken to answer a review.", Buckets: prometheus.ExponentialBuckets(0.00025, 2.5, 12),
		}, []string{"webhook"}),
		Holds:             counters("gitonly_holds_total", "Engine writes in which a hand-made value was kept.").WithLabelValues(),
		RecordsWritten:    counters("gitonly_records_written_total", "Creates and updates of AuditEntries.").WithLabelValues(),
		RecordsDropped:    counters("gitonly_records_dropped_total", "Decisions that never reached an AuditEntry.", "reason"),
		RecordsDiscarded:  counters("gitonly_records_discarded_total", "Records deleted by retention.", "kind", "reason"),
		CertificateExpiry: gauges("gitonly_certificate_expiry_timestamp_seconds", "When the serving certificate expires.").WithLabelValues(),
		ConfigValid:       gauges("gitonly_config_valid", "0 while the guard serves without a setting or a policy that it cannot use.").WithLabelValues(),
		CallsArrive:       gauges("gitonly_calls_arrive", "0 while the API server's calls do not reach the guard, or its webhooks are missing or altered.").WithLabelValues(),
		CRDMissing:        gauges("gitonly_crd_missing", "1 while the CRD of a kind of record does not exist.", "crd"),
		mode:              gauges("gitonly_mode", "1 for the cluster's mode.", "mode"),
		misconfigured:     gauges("gitonly_misconfigured", "1 while a chart value leaves objects unguarded. value is what to set, if that is known.", "setting", "value"),
		errors:            counters("gitonly_errors_total", "Failures inside the guard. The log has each one's cause.", "stage"),
		strangers:         counters("gitonly_requests_unauthenticated_total", "Calls to the webhook port without the secret path that the API server has.").WithLabelValues(),
		strangerLog:       rate.Sometimes{Interval: time.Minute},
		log:               log,
	}
	gauges("gitonly_build_info", "The guard's version.", "version").WithLabelValues(version.String()).Set(1)
	m.startAtZero()
	m.CallsArrive.Set(1)
	m.SetMisconfigured(nil)
	return m
}

// startAtZero lets increase() see the first event of each kind.
func (m *Metrics) startAtZero() {
	for _, verdict := range []v1alpha1.Verdict{
		"passed", v1alpha1.VerdictDenied, v1alpha1.VerdictWouldDeny, v1alpha1.VerdictWarned, v1alpha1.VerdictAllowed,
		v1alpha1.VerdictEmergency, v1alpha1.VerdictModeChanged, v1alpha1.VerdictBreakGlass,
		v1alpha1.VerdictWindowOpened, v1alpha1.VerdictWindowExtended, v1alpha1.VerdictWindowClosed,
	} {
		m.Decisions.WithLabelValues(string(verdict), "person")
		m.Decisions.WithLabelValues(string(verdict), "controller")
	}
	for _, stage := range []Stage{
		StageReview, StageWatch, StageLookup, StagePolicy, StageIgnoreRule, StageWindow, StageAudit, StageCertificate, StageConfig, StageNotification,
	} {
		m.errors.WithLabelValues(string(stage))
	}
	for _, reason := range []string{DroppedQueueFull, DroppedRefused, DroppedShutdown} {
		m.RecordsDropped.WithLabelValues(reason)
	}
	for _, kind := range []string{"AuditEntry", "BreakGlass"} {
		m.RecordsDiscarded.WithLabelValues(kind, string(v1alpha1.DiscardAge))
		m.RecordsDiscarded.WithLabelValues(kind, string(v1alpha1.DiscardCount))
	}
}

// Error logs and counts a failure. It does nothing for nil.
func (m *Metrics) Error(stage Stage, err error) {
	if err != nil {
		m.errors.WithLabelValues(string(stage)).Inc()
		m.log.Error("failure", "stage", stage, "error", err)
	}
}

// Stranger counts a call that did not come from the API server, and logs one a minute.
func (m *Metrics) Stranger(address string) {
	m.strangers.Inc()
	m.strangerLog.Do(func() { m.log.Warn("a caller is not the API server", "address", address) })
}

// SetMisconfigured exports the problems. A setting with none has a series at 0.
func (m *Metrics) SetMisconfigured(problems []misconfig.Problem) {
	m.misconfigured.Reset()
	for _, setting := range misconfig.Values() {
		m.misconfigured.WithLabelValues(setting, "").Set(0)
	}
	for _, problem := range problems {
		m.misconfigured.WithLabelValues(problem.Setting, problem.Value).Set(1)
	}
}

// SetMode exports the cluster's mode.
func (m *Metrics) SetMode(current config.Mode) {
	for _, mode := range []config.Mode{config.ModeEnforce, config.ModeWarn, config.ModeAudit} {
		value := 0.0
		if mode == current {
			value = 1
		}
		m.mode.WithLabelValues(string(mode)).Set(value)
	}
}
