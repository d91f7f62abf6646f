//go:build linux

package bench

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	certutil "k8s.io/client-go/util/cert"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/reviews"
	"gitonly.dev/gitonly/test/standin"
)

// server is a webhook in a process of its own.
type server struct {
	name    string
	process *cluster.Process
	webhook *reviews.Webhook
	// denial is in each of its denials. Without one, the server must allow.
	denial   string
	answered atomic.Int64
}

// answer posts a review, and checks the answer: a server that fails early would look fast.
func (s *server) answer(ctx context.Context, r *review) error {
	s.answered.Add(1)
	if s.denial != "" {
		return s.webhook.Denies(ctx, r.body, s.denial)
	}
	answer, err := s.webhook.Post(ctx, r.body)
	if err == nil && !answer.Allowed {
		err = errors.New(s.name + " denied: " + answer.String())
	}
	return err
}

// guardServer expects the repository in each denial, which shows that the owner was looked up.
func (w *world) guardServer(t cluster.T) *server {
	t.Helper()
	return &server{name: "gitonly", process: w.replica.Process(), webhook: reviews.AtReplica(t, w.Cluster, w.replica), denial: standin.RepoURL}
}

// checkRecorded fails t unless the metrics and the AuditEntries count at least that many denials.
func (w *world) checkRecorded(t cluster.T, denials int64) {
	t.Helper()
	cluster.Eventually(t, func() error {
		var entries v1alpha1.AuditEntryList
		cluster.Must(t, w.Client.List(t.Context(), &entries))
		var recorded int64
		for i := range entries.Items {
			recorded += entries.Items[i].Status.Count
		}
		counted := int64(w.guard.Metrics(t).Sum("gitonly_decisions_total", "verdict", "denied"))
		if recorded < denials || counted < denials {
			return fmt.Errorf("of %d denials, the records have %d and the metrics %d", denials, recorded, counted)
		}
		return nil
	})
}

func buildBaseline(t cluster.T) (path string) {
	t.Helper()
	path = filepath.Join(cluster.Root(t), "bin", "test", "baseline")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", path, "./baseline")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the baseline: %v\n%s", err, output)
	}
	return path
}

func (w *world) startBaselines(t cluster.T) (empty, bare *server) {
	t.Helper()
	host := w.NewAddress()
	certDir, trust := w.newCertificate(t, host)
	process := w.StartProcess(t, "baseline", nil, buildBaseline(t), "--host="+host, "--cert-dir="+certDir)
	url := "https://" + host + ":9443"
	return &server{name: "empty webhook", process: process, webhook: reviews.At(t, url+"/empty", trust)},
		&server{name: "bare HTTPS", process: process, webhook: reviews.At(t, url+"/bare", trust)}
}

// newCertificate writes tls.crt and tls.key for an IP address.
func (w *world) newCertificate(t cluster.T, host string) (dir string, trust *tls.Config) {
	t.Helper()
	certificate, key, err := certutil.GenerateSelfSignedCertKey(host, nil, nil)
	cluster.Must(t, err)
	dir = filepath.Join(w.Dir, host)
	cluster.Must(t, os.Mkdir(dir, 0o750))
	cluster.Must(t, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600))
	cluster.Must(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	return dir, reviews.Trust(t, certificate, host)
}
