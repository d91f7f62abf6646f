// Package session is a verb's way to the cluster that kubectl's own flags select.
package session

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/version"
)

// Environment is all that a verb takes from outside, besides its command line and the kubeconfig.
type Environment struct {
	genericiooptions.IOStreams
	// CanAsk is set if someone at a terminal can answer a question.
	CanAsk bool
	Now    func() time.Time
	// Transport, if set, takes the place of the network.
	Transport http.RoundTripper
}

// Session reads no kubeconfig until it is connected.
type Session struct {
	Environment
	Flags *genericclioptions.ConfigFlags
	// Warn takes a line that is no part of a verb's result. Progress takes a slow step, or is empty when that is over.
	Warn     func(format string, args ...any)
	Progress func(step string)

	// OwnerContext and OwnerNamespace are flags of some verbs. CommandLine has the words after the plugin's name, without credentials.
	OwnerContext, OwnerNamespace string
	CommandLine                  []string
	hub                          *Session

	// Connect sets the rest. Namespace is the one given with -n, or else the context's.
	Namespace string
	// Client sees only the records that the guard has made, and WithRestored all of them.
	Client, WithRestored client.Client
	Source               *catalog.Source
	Config               *rest.Config

	finder *handmade.Finder
}

// New returns a Session whose flags have yet to be parsed.
func New(environment Environment) *Session {
	warnings := warningHandler{rest.NewWarningWriter(environment.ErrOut, rest.WarningWriterOptions{Deduplicate: true, Color: printers.AllowsColorOutput(environment.ErrOut)})}
	return &Session{Environment: environment, Flags: genericclioptions.NewConfigFlags(true).WithWrapConfigFn(func(config *rest.Config) *rest.Config {
		config.WarningHandlerWithContext, config.Transport = warnings, environment.Transport
		config.UserAgent = "kubectl-gitonly/" + version.String()
		config.QPS = -1 // The API server's own flow control paces us.
		return config
	})}
}

// Connect reads the kubeconfig, and asks the cluster nothing yet.
func (s *Session) Connect() (err error) {
	if s.OwnerNamespace != "" && s.OwnerContext == "" {
		return fmt.Errorf("%s names a namespace on a hub, so it needs %s", FlagOwnerNamespace, FlagOwnerContext)
	}
	if s.Namespace, _, err = s.Flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return err
	}
	if s.Config, err = s.Flags.ToRESTConfig(); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	if s.WithRestored, err = client.New(s.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	s.Client = client.WithFieldOwner(records.Genuine(s.WithRestored), protocol.FieldManager)
	s.Source, err = catalog.NewSource(s.Config)
	return err
}

// InContext is the Session as it would be with --context. Its requests take no longer than timeout, unless the user has set another.
func (s *Session) InContext(name string, timeout time.Duration) *Session {
	other := New(s.Environment)
	flags := other.Flags
	flags.Context, flags.KubeConfig, flags.Timeout = &name, s.Flags.KubeConfig, s.Flags.Timeout
	flags.Impersonate, flags.ImpersonateUID, flags.ImpersonateGroup = s.Flags.Impersonate, s.Flags.ImpersonateUID, s.Flags.ImpersonateGroup
	if *flags.Timeout == "0" {
		flags.Timeout = new(timeout.String())
	}
	return other
}

// User is who the cluster takes the user for.
func (s *Session) User(ctx context.Context) (authenticationv1.UserInfo, error) {
	review := &authenticationv1.SelfSubjectReview{}
	if err := s.Client.Create(ctx, review); err != nil {
		return review.Status.UserInfo, fmt.Errorf("asking who you are: %w", err)
	}
	return review.Status.UserInfo, nil
}

// UserName is empty if the cluster does not say.
func (s *Session) UserName(ctx context.Context) string {
	user, _ := s.User(ctx)
	return user.Username
}

// Finder lists the objects in each namespace once.
func (s *Session) Finder() (*handmade.Finder, error) {
	discovery, err := s.Flags.ToDiscoveryClient()
	if s.finder == nil && err == nil {
		s.finder = &handmade.Finder{Cluster: s.Client, Discovery: discovery}
	}
	return s.finder, err
}
