package e2e

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/reviews"
)

// The test does cert-manager's part: it fills the Secret and the caBundles that the chart asks for.
func TestTheGuardServesACertificateFromCertManager(t *testing.T) {
	t.Parallel()
	serverCert, serverKey, err := cert.GenerateSelfSignedCertKey("gitonly.gitonly-system.svc", nil, nil)
	cluster.Must(t, err)
	c := cluster.Start(t, cluster.Options{})
	c.Admin.Apply(t, anyKind("cert-manager.io", "Certificate")+"---"+anyKind("cert-manager.io", "Issuer"))
	c.Admin.Shell(t, "kubectl wait --for=condition=Established crd --all").Must(t)
	c.CreateNamespace(t, cluster.GuardNamespace)
	admin := c.Admin.In(t, cluster.GuardNamespace)
	admin.Helm(t, "install", "gitonly", cluster.Root(t)+"/charts/gitonly", "--set=tls.certManager.enabled=true,service.port=8443").Must(t)

	secret := admin.Shell(t, "kubectl get certificates/gitonly -o jsonpath={.spec.secretName}").Must(t).Stdout
	admin.Kubectl(t, "create", "secret", "tls", secret, "--cert", c.WriteFile(t, "tls.crt", serverCert), "--key", c.WriteFile(t, "tls.key", serverKey)).Must(t)
	for _, configuration := range []string{"validatingwebhookconfiguration/gitonly", "mutatingwebhookconfiguration/zz-gitonly"} {
		admin.Shell(t, "kubectl get "+configuration+" -o yaml | grep 'inject-ca-from: gitonly-system/gitonly$'").Must(t)
		for i := range 2 {
			admin.Kubectl(t, "patch", configuration, "--type=json", "-p",
				fmt.Sprintf(`[{"op":"add","path":"/webhooks/%d/clientConfig/caBundle","value":%q}]`, i, base64.StdEncoding.EncodeToString(serverCert))).Must(t)
		}
	}
	c.RunGuard(t)
	expect(t, admin, deny, "kubectl label namespace/default gitonly.dev/mode=off")
}

func TestWithAClientCAOnlyTheAPIServerIsAnswered(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	cluster.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	cluster.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	cluster.Must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})

	dir := t.TempDir()
	plugin := "{name: %sAdmissionWebhook, configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: " + dir + "/users}}"
	for name, content := range map[string]string{
		"tls.crt":   string(certificate),
		"tls.key":   string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"users":     `{apiVersion: v1, kind: Config, users: [{name: "*", user: {client-certificate: tls.crt, client-key: tls.key}}]}`,
		"admission": fmt.Sprintf("apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\nplugins: ["+plugin+", "+plugin+"]", "Mutating", "Validating"),
	} {
		cluster.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	w := newWorld(t, cluster.Options{APIServerArgs: []string{"--admission-control-config-file=" + dir + "/admission"}},
		cluster.Values{"replicas": 1, "tls": cluster.Values{"clientCA": string(certificate)}})

	expect(t, w.Admin, deny, "kubectl label namespace/default gitonly.dev/mode=off")
	if _, _, err := w.post(t, "{}"); err == nil {
		t.Error("a caller with no certificate got an answer")
	}
}

// post sends a body straight to the guard.
func (w *world) post(t *testing.T, body string) (status int, answer []byte, err error) {
	t.Helper()
	var configuration admissionv1.ValidatingWebhookConfiguration
	cluster.Must(t, w.Client.Get(t.Context(), client.ObjectKey{Name: "gitonly"}, &configuration))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(configuration.Webhooks[0].ClientConfig.CABundle)
	caller := &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "gitonly.gitonly-system.svc"}, ExpectContinueTimeout: time.Minute, DisableKeepAlives: true,
	}}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+w.guard.Address()+reviews.MutatePath(t, w.Cluster), strings.NewReader(body))
	cluster.Must(t, err)
	request.Header.Set("Expect", "100-continue")
	response, err := caller.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

func TestAMalformedReviewGetsAnErrorThatNamesTheCause(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	const envelope = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"`
	for body, cause := range map[string]string{
		"":                                    "expected a value at byte 0",
		envelope + `,"request":{"sesame`:      "expected the end of the string",
		`{"kind":"Pod"}`:                      "not an admission.k8s.io/v1 AdmissionReview",
		envelope + `}`:                        "no request.uid",
		strings.Repeat("[", 1_000_000):        "deeper than the limit",
		strings.Repeat(" ", 25<<20) + "false": "larger than the limit of 24 MiB",
	} {
		status, answer, err := w.post(t, body)
		if err != nil || status/100 != 4 || !bytes.Contains(answer, []byte(cause)) || bytes.Contains(answer, []byte("sesame")) {
			t.Errorf("%.40q: %d %s %v", body, status, answer, err)
		}
	}
}
