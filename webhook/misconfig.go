package webhook

import (
	"context"
	"slices"

	"gitonly.dev/gitonly/internal/admission/misconfig"
	"gitonly.dev/gitonly/internal/records"
)

// misconfigurationReporter logs and exports the settings under which the guard protects nothing.
func (s *server) misconfigurationReporter() func(context.Context) error {
	var log reminder[misconfig.Problem]
	return func(ctx context.Context) error {
		if problems := misconfig.Find(s.guard.cluster()); log.isDue(problems) {
			s.metrics.SetMisconfigured(problems)
			for _, problem := range problems {
				s.log.ErrorContext(ctx, "misconfigured", "setting", problem.Setting, "value", problem.Value, "problem", problem.Message)
			}
		}
		return nil
	}
}

// missingCRDReporter logs and exports which of the records' CRDs have been deleted.
func (s *server) missingCRDReporter() func(context.Context) error {
	var log reminder[records.Kind]
	return func(ctx context.Context) error {
		if !s.synced.Load() {
			return nil
		}
		missing := records.Missing(s.guard.catalog)
		for _, kind := range records.Kinds {
			if gauge := s.metrics.CRDMissing.WithLabelValues(kind.CRD()); slices.Contains(missing, kind) {
				gauge.Set(1)
			} else {
				gauge.Set(0)
			}
		}
		if log.isDue(missing) {
			for _, kind := range missing {
				s.log.ErrorContext(ctx, "a CRD is missing", "crd", kind.CRD(), "problem", kind.Without+" Apply the chart again.")
			}
		}
		return nil
	}
}
