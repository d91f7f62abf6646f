package cli

import (
	"errors"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/version"
)

// plugin is what every verb shares: the terminal, and the cluster that kubectl's own flags select.
// Nothing reads the kubeconfig until a verb asks for it.
type plugin struct {
	Environment
	flags *genericclioptions.ConfigFlags
}

// Environment is all that a verb takes from outside, besides its command line and the kubeconfig.
type Environment struct {
	genericiooptions.IOStreams
	// CanAsk is set if someone at a terminal can answer a question.
	CanAsk bool
	Now    func() time.Time
	// Transport, if set, takes the place of the network.
	Transport http.RoundTripper
}

func newPlugin(streams Environment) *plugin {
	warnings := rest.NewWarningWriter(streams.ErrOut, rest.WarningWriterOptions{
		Deduplicate: true,
		Color:       printers.AllowsColorOutput(streams.ErrOut),
	})
	flags := genericclioptions.NewConfigFlags(true).WithWrapConfigFn(func(config *rest.Config) *rest.Config {
		config.WarningHandler, config.Transport = warnings, streams.Transport
		config.UserAgent = "kubectl-gitonly/" + version.String()
		config.QPS = -1 // The API server's own flow control paces us.
		return config
	})
	return &plugin{Environment: streams, flags: flags}
}

// namespace is the one given with -n, or else the context's.
func (p *plugin) namespace() (string, error) {
	namespace, _, err := p.flags.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

func (p *plugin) restConfig() (*rest.Config, error) { return p.flags.ToRESTConfig() }

// client knows Kubernetes' own kinds, and the records that the guard has made.
func (p *plugin) client() (client.Client, error) {
	cluster, err := p.clientForAllRecords()
	return records.Genuine(cluster), err
}

// clientForAllRecords also sees the restored ones.
func (p *plugin) clientForAllRecords() (client.Client, error) {
	config, err := p.restConfig()
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}
