// Command baseline serves the two webhooks that the guard is measured against. Both allow everything.
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net/http"

	"github.com/go-logr/logr"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func main() {
	var options webhook.Options
	flag.StringVar(&options.Host, "host", "127.0.0.1", "the address to listen on")
	flag.StringVar(&options.CertDir, "cert-dir", "", "the folder of tls.crt and tls.key")
	flag.Parse()
	runtimelog.SetLogger(logr.Discard())

	server := webhook.NewServer(options)
	server.Register("/empty", &admission.Webhook{
		Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response { return admission.Allowed("") }),
	})
	// What TLS and HTTP cost, which no webhook can go below.
	server.WebhookMux().HandleFunc("/bare", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `{"response":{"allowed":true}}`)
	})
	log.Fatal(server.Start(context.Background()))
}
