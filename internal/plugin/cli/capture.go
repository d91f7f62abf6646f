package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/plugin/capture"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/text/plain"
)

func newCaptureCommand(p *plugin) *cobra.Command {
	return &cobra.Command{
		Use:   "capture -- KUBECTL_ARGUMENTS",
		Short: "Save the request that a kubectl command would make, to test a policy with gitonly review",
		Long: `Save the request that a kubectl command would make, to test a policy with gitonly review.

The command runs against the cluster as a dry run, so nothing changes. Its first update or deletion
is printed as an AdmissionReview, with the object's owner. Secrets' values and credentials in URLs
are concealed. To capture someone else's request, put --as and --as-group before the --.`,
		Example: `  kubectl gitonly capture -- -n shop scale deployment/checkout --replicas=10 > request.json
  gitonly review request.json --policy scaling.rego`,
		Args:              checkCaptured,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return p.capture(cmd.Context(), args) },
	}
}

// checkCaptured refuses the flags with which kubectl would go round the proxy, and so make a real write, or lose its identity.
func checkCaptured(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.ArgsLenAtDash() != 0 {
		return errors.New("put kubectl's arguments after --, as in: kubectl gitonly capture -- scale deployment/checkout --replicas=10")
	}
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		connects := []string{"--kubeconfig", "--kuberc", "--context", "--cluster", "--user", "--server", "--token", "--as", "--as-group", "--as-uid"}
		if slices.Contains(connects, flag) || strings.HasPrefix(flag, "-s") {
			return fmt.Errorf("put %s before the --, so that it applies to the capture", flag)
		}
	}
	return nil
}

func (p *plugin) capture(ctx context.Context, args []string) error {
	config, err := p.restConfig()
	if err != nil {
		return err
	}
	proxy, err := capture.NewProxy(config)
	if err != nil {
		return err
	}
	said, failure := p.kubectlThrough(ctx, proxy, args)
	writes := proxy.Writes()
	if len(writes) == 0 {
		if failure != nil {
			return fmt.Errorf("nothing was captured, since kubectl failed: %w\n%s", failure, said)
		}
		return errors.New("the command updates and deletes nothing, so there is no request for the guard to judge")
	}
	review, err := p.reviewOf(ctx, writes[0])
	if err != nil {
		return err
	}
	if len(writes) > 1 {
		fmt.Fprintf(p.ErrOut, "The command makes %d writes. This is the first, to %s.\n", len(writes), plain.Line(writes[0].Resource+"/"+writes[0].Name))
	}
	_, err = fmt.Fprintf(p.Out, "%s\n", review)
	return err
}

// kubectlThrough returns kubectl's standard error. Its standard output is dropped, since it would claim that the write was made.
func (p *plugin) kubectlThrough(ctx context.Context, proxy http.Handler, args []string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	// Other users of this machine can reach the port, but cannot read the path, which is only in the kubeconfig.
	prefix := "/" + rand.Text()
	server := &http.Server{Handler: http.StripPrefix(prefix, proxy), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends with an error when it is closed.
	defer server.Close()

	dir, err := os.MkdirTemp("", "gitonly-capture-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	namespace, err := p.namespace()
	if err != nil {
		return "", err
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"capture": {Server: "http://" + listener.Addr().String() + prefix}},
		Contexts:       map[string]*clientcmdapi.Context{"capture": {Cluster: "capture", Namespace: namespace}},
		CurrentContext: "capture",
	}, kubeconfig); err != nil {
		return "", err
	}

	if args[0] == "kubectl" {
		args = args[1:]
	}
	var stderr strings.Builder
	kubectl := exec.CommandContext(ctx, "kubectl", args...) //nolint:gosec // The arguments are the user's own.
	// A kuberc could add a flag that selects another server.
	kubectl.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+dir, "KUBERC=off")
	kubectl.Stdin, kubectl.Stderr = p.In, &stderr
	if slices.Contains(args, "edit") {
		kubectl.Stdout = p.ErrOut // The editor needs the terminal.
	}
	err = kubectl.Run()
	return stderr.String(), err
}

func (p *plugin) reviewOf(ctx context.Context, write capture.Write) ([]byte, error) {
	api, err := p.client()
	if err != nil {
		return nil, err
	}
	self := &authenticationv1.SelfSubjectReview{}
	if err := api.Create(ctx, self); err != nil {
		return nil, fmt.Errorf("asking who you are: %w", err)
	}
	config, err := p.restConfig()
	if err != nil {
		return nil, err
	}
	source, err := catalog.NewSource(config)
	if err != nil {
		return nil, err
	}
	subject, err := write.Subject()
	if err != nil {
		return nil, err
	}
	known, objects, err := explain.Surroundings(ctx, api, source, subject)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if _, _, isOwner := known.AsOwner(explain.RefOf(object)); isOwner {
			capture.TrimOwner(object)
		}
	}
	return write.Review(self.Status.UserInfo, objects, func(key string) bool { return known.Mark(nil, key) != gitops.NoMark }, time.Now())
}
