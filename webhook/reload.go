package webhook

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"sync/atomic"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/policy/opa"
	"gitonly.dev/gitonly/internal/guard/metrics"
	"gitonly.dev/gitonly/internal/guard/settings"
)

// configFiles keeps the guard in line with the files of its ConfigMap. They are polled, since the kubelet
// updates them by swapping a link, which file watches miss.
type configFiles struct {
	// clientCAPath may be empty.
	configPath, clientCAPath string

	guard   *guard
	metrics *metrics.Metrics
	log     *slog.Logger

	// withEngines adds the namespaces in which engines are found to run.
	withEngines func(context.Context, *config.Config) *config.Config

	lastRead settings.Files
	inForce  atomic.Pointer[settings.Settings]
	reminder reminder[settings.Fault]
}

// load applies the files if they, or the engines, have changed. A bad part of them is no error: the guard serves without it, and says so.
func (f *configFiles) load(ctx context.Context) error {
	files, err := f.read()
	if err == nil {
		usable := f.inForce.Load()
		if !maps.Equal(files, f.lastRead) {
			usable = settings.Read(files, usable)
		}
		if completed := f.withEngines(ctx, usable.Config); usable != f.inForce.Load() || !reflect.DeepEqual(completed, f.guard.cluster().Config) {
			err = f.apply(ctx, usable, completed)
		}
	}
	if err != nil {
		f.lastRead = nil
		f.metrics.ConfigValid.Set(0)
		return err
	}
	f.lastRead = files
	if faults := f.inForce.Load().Faults; f.reminder.isDue(faults) {
		for _, fault := range faults {
			f.metrics.Error(metrics.StageConfig, fmt.Errorf("a setting cannot be used: %s", fault))
		}
	}
	return nil
}

func (f *configFiles) read() (settings.Files, error) {
	content, err := os.ReadFile(f.configPath)
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	files := settings.Files{settings.ConfigFile: string(content)}
	if f.clientCAPath == "" {
		return files, nil
	}
	// An upgrade that failed halfway can have changed the Deployment but not the ConfigMap. The CA then counts as empty.
	bundle, err := os.ReadFile(f.clientCAPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the client CA: %w", err)
	}
	files[settings.ClientCAFile] = string(bundle)
	return files, nil
}

func (f *configFiles) apply(ctx context.Context, usable *settings.Settings, completed *config.Config) error {
	var options []opa.Option
	if usable.PoliciesMissing {
		options = append(options, opa.WithoutAllow)
	}
	if err := f.guard.configure(ctx, completed, options...); err != nil {
		return err
	}
	f.inForce.Store(usable)
	valid := 0.0
	if len(usable.Faults) == 0 {
		valid = 1
	}
	f.metrics.ConfigValid.Set(valid)
	f.metrics.SetMode(usable.Config.Mode)
	f.log.InfoContext(ctx, "config loaded", "mode", usable.Config.Mode, "policies", len(usable.Config.Policies), "faults", len(usable.Faults))
	return nil
}

// clientCAs is nil while callers need no certificate.
func (f *configFiles) clientCAs() *x509.CertPool { return f.inForce.Load().ClientCAs }
