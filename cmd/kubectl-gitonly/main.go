// Command kubectl-gitonly is the kubectl plugin for responders, admins and auditors.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The same ways to log in as kubectl.

	"gitonly.dev/gitonly/internal/plugin/cli"
	"gitonly.dev/gitonly/internal/plugin/session"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second interrupt ends a verb that is blocked on a pipe or a prompt.
	context.AfterFunc(ctx, stop)
	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	os.Exit(cli.Run(ctx, os.Args, session.Environment{IOStreams: streams, CanAsk: printers.IsTerminal(os.Stdin), Now: time.Now}))
}
