package main

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"gitonly.dev/gitonly/internal/text/timetext"
	"gitonly.dev/gitonly/internal/version"
	"gitonly.dev/gitonly/webhook"
)

func serveCommand() *cobra.Command {
	var options webhook.Options
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the guard, as the chart does",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			connection, log, err := start(command)
			if err != nil {
				return err
			}
			return webhook.Serve(command.Context(), options, connection, log)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.ConfigFile, "config", "/etc/gitonly/config.yaml", "the config file, which is reloaded when it changes")
	flags.StringVar(&options.Namespace, "namespace", "gitonly-system", "the guard's own namespace")
	flags.StringVar(&options.Name, "name", "gitonly", "the name of the guard's Service, after which its other objects are named")
	flags.StringVar(&options.ChartVersion, "chart-version", "", "the chart's appVersion, to tell an upgrade's settings from this release's")
	flags.StringVar(&options.BindAddress, "bind-address", "", "the address to listen on; empty for all")
	flags.IntVar(&options.WebhookPort, "webhook-port", 9443, "the port for admission reviews")
	flags.IntVar(&options.MetricsPort, "metrics-port", 8080, "the port for /metrics")
	flags.IntVar(&options.HealthPort, "health-port", 8081, "the port for /healthz and /readyz")
	flags.StringVar(&options.CertDir, "cert-dir", "", "a folder with tls.crt and tls.key; without it, the guard is its own CA")
	flags.StringVar(&options.ClientCA, "client-ca", "", "a file of CAs; with it, callers must present a certificate that one of them signed")
	options.ShutdownDelay = 5 * time.Second
	flags.Var((*timetext.Flag)(&options.ShutdownDelay), "shutdown-delay", "how long to go on answering after SIGTERM")
	return command
}

// start sends the logs to standard error, and finds the pod's API server.
func start(command *cobra.Command) (*rest.Config, *slog.Logger, error) {
	log := logTo(command.ErrOrStderr())
	connection, err := config.GetConfig()
	if err != nil {
		return nil, nil, fmt.Errorf("finding the API server: %w", err)
	}
	log.Info("starting", "version", version.String())
	return connection, log, nil
}
