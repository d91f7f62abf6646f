package main

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
)

// logTo sends all logs to out as JSON, those of libraries too.
func logTo(out io.Writer) *slog.Logger {
	log := slog.New(slog.NewJSONHandler(out, nil))
	slog.SetDefault(log)
	libraries := withoutCancellations{log.Handler()}
	klog.SetSlogLogger(slog.New(libraries))
	runtimelog.SetLogger(logr.FromSlogHandler(libraries))
	return log
}

// withoutCancellations drops the error that client-go logs when the guard ends a call, as a search does once it has its answer.
type withoutCancellations struct{ slog.Handler }

func (h withoutCancellations) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if err, _ := attr.Value.Any().(error); errors.Is(err, context.Canceled) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}

func (h withoutCancellations) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withoutCancellations{h.Handler.WithAttrs(attrs)}
}

func (h withoutCancellations) WithGroup(name string) slog.Handler {
	return withoutCancellations{h.Handler.WithGroup(name)}
}
