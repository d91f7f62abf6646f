package faults

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/reviews"
)

func TestAnAdminRotatesTheCAWithoutAFailedHandshake(t *testing.T) {
	w := newWorld(t, cluster.Options{}, nil)
	defer w.watchHandshakes(t)()
	w.underLoad(t, func(l *load) {
		// The second rotation starts from a bundle of two CAs.
		for range 2 {
			w.rotateCA(t)
			// The API server's open connections would hide a certificate that it does not trust.
			for _, replica := range w.guard.Replicas() {
				w.guard.Pin(replica)
				l.waitForNormalService()
			}
			w.guard.Pin(nil)
		}
	})
}

// rotateCA shakes hands with each replica all the while, as an API server would whose bundle is a moment old.
func (w *world) rotateCA(t *testing.T) {
	t.Helper()
	const lag = 10 // turns, of at least the load's pace each
	bundles := slices.Repeat([]*tls.Config{reviews.GuardTrust(t, w.Cluster)}, lag)
	old := authorityOf(t, w.guard.Replicas()[0], bundles[0])
	cluster.Must(t, w.Client.Delete(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.GuardNamespace, Name: "gitonly-ca"}}))

	for deadline := time.Now().Add(cluster.Patience); time.Now().Before(deadline); time.Sleep(pace) {
		bundles = append(bundles[1:], reviews.GuardTrust(t, w.Cluster))
		var authorities []*x509.Certificate
		for _, replica := range w.guard.Replicas() {
			authorities = append(authorities, authorityOf(t, replica, bundles[0]))
		}
		if !slices.ContainsFunc(authorities, old.Equal) {
			return
		}
	}
	t.Fatal("a replica still serves a certificate from the old CA")
}

func authorityOf(t *testing.T, replica *cluster.Replica, trust *tls.Config) *x509.Certificate {
	t.Helper()
	connection, err := (&tls.Dialer{Config: trust}).DialContext(t.Context(), "tcp", replica.Endpoint("webhook"))
	if err != nil {
		t.Fatalf("a handshake with %s failed: %v", replica.Name, err)
	}
	defer connection.Close()
	chain := connection.(*tls.Conn).ConnectionState().VerifiedChains[0]
	return chain[len(chain)-1]
}

// watchHandshakes returns a check that none of the API server's has failed since. It logs each failed call of a webhook.
func (w *world) watchHandshakes(t *testing.T) (check func()) {
	earlier := len(w.APIServer().Log())
	return func() {
		t.Helper()
		for line := range strings.Lines(w.APIServer().Log()[earlier:]) {
			if strings.Contains(line, "gitonly.dev") && (strings.Contains(line, "x509:") || strings.Contains(line, "tls:")) {
				t.Errorf("a handshake failed: %s", line)
			}
		}
	}
}
