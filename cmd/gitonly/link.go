package main

import (
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"gitonly.dev/gitonly/internal/link"
)

func linkCommand() *cobra.Command {
	var (
		options     link.Options
		bindAddress string
		healthPort  int
	)
	command := &cobra.Command{
		Use:   "link",
		Short: "Mirror a hub's apps into the clusters that they deploy to, as the chart does",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			connection, log, err := start(command)
			if err != nil {
				return err
			}
			running, err := link.New(options, connection, log)
			if err != nil {
				return err
			}
			listener, err := new(net.ListenConfig).Listen(command.Context(), "tcp", net.JoinHostPort(bindAddress, strconv.Itoa(healthPort)))
			if err != nil {
				return err
			}
			health := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if err := running.Ready(); err != nil && r.URL.Path == "/readyz" {
					http.Error(w, err.Error(), http.StatusServiceUnavailable)
				}
			})}
			go func() { _ = health.Serve(listener) }() // The kubelet notices if this stops.
			running.Run(command.Context())
			return health.Close()
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.ConfigFile, "config", "/etc/gitonly/config.yaml", "the guard's config file, which is reloaded")
	flags.StringVar(&options.Namespace, "namespace", "gitonly-system", "the guard's own namespace")
	flags.StringVar(&options.Name, "name", "gitonly", "the name of the guard's Service, after which its other objects are named")
	flags.StringVar(&bindAddress, "bind-address", "", "the address to listen on; empty for all")
	flags.IntVar(&healthPort, "health-port", 8081, "the port for /healthz and /readyz")
	return command
}
