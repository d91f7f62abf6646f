package capture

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

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session"
)

// Run runs kubectl as a dry run. It returns the review of its first write, and all its writes.
func Run(ctx context.Context, s *session.Session, args []string) (review []byte, writes []Write, err error) {
	proxy, err := NewProxy(s.Config)
	if err != nil {
		return nil, nil, err
	}
	said, failure := kubectlThrough(ctx, s, proxy, args)
	switch writes = proxy.Writes(); {
	case len(writes) > 0:
		review, err = reviewOf(ctx, s, writes[0])
		return review, writes, err
	case failure != nil:
		return nil, nil, fmt.Errorf("nothing was captured, since kubectl failed: %w\n%s", failure, said)
	default:
		return nil, nil, errors.New("the command updates and deletes nothing, so there is no request for the guard to judge")
	}
}

// kubectlThrough returns kubectl's standard error. Its standard output is dropped, since it would claim that the write was made.
func kubectlThrough(ctx context.Context, s *session.Session, proxy http.Handler, args []string) (string, error) {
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
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"capture": {Server: "http://" + listener.Addr().String() + prefix}},
		Contexts:       map[string]*clientcmdapi.Context{"capture": {Cluster: "capture", Namespace: s.Namespace}},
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
	kubectl.Stdin, kubectl.Stderr = s.In, &stderr
	if slices.Contains(args, "edit") {
		kubectl.Stdout = s.ErrOut // The editor needs the terminal.
	}
	err = kubectl.Run()
	return stderr.String(), err
}

func reviewOf(ctx context.Context, s *session.Session, write Write) ([]byte, error) {
	user, err := s.User(ctx)
	if err != nil {
		return nil, err
	}
	subject, err := write.Subject()
	if err != nil {
		return nil, err
	}
	known, objects, err := explain.Surroundings(ctx, s, subject)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		TrimOwner(object)
	}
	return write.Review(user, objects, func(key string) bool { return known.Mark(nil, key) != gitops.NoMark }, s.Now())
}
