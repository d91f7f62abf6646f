package engines

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/test/cluster"
)

// The later webhook refuses a write that has one of these words anywhere in it.
const (
	refusedAlways = "refuse-always"
	// refusedForReal passes a dry run, as a write does that then loses a race for quota.
	refusedForReal = "refuse-for-real"
	// refusedDeletion keeps an object from being deleted.
	refusedDeletion = "refuse-deletion"

	laterRefusal = "refused by the later webhook"
)

var laterWebhook = shared(func(t cluster.T) *httptest.Server { return sharedWorld(t).addLaterWebhook(t) })

// addLaterWebhook adds a validating webhook that refuses writes which the guard has admitted.
func (w *world) addLaterWebhook(t cluster.T) *httptest.Server {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
			http.Error(response, err.Error(), http.StatusBadRequest)
			return
		}
		write := review.Request
		refused := bytes.Contains(write.Object.Raw, []byte(refusedAlways)) ||
			bytes.Contains(write.Object.Raw, []byte(refusedForReal)) && !*write.DryRun ||
			bytes.Contains(write.OldObject.Raw, []byte(refusedDeletion)) && write.Operation == admissionv1.Delete
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: write.UID, Allowed: !refused, Result: &metav1.Status{Message: laterRefusal}}
		_ = json.NewEncoder(response).Encode(review) // The API server reports an answer that is cut short.
	}))
	t.Cleanup(server.Close)
	authority, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	cluster.Must(t, err)

	w.Admin.Apply(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: later}
webhooks:
  - name: later.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig: {url: %q, caBundle: %s}
    rules: [{apiGroups: ["", apps], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [configmaps, deployments, secrets]}]
`, server.URL, authority))
	w.Admin.Kubectl(t, "create", "configmap", "probe").Must(t)
	cluster.Eventually(t, func() error {
		if result := w.Admin.Kubectl(t, "label", "configmap/probe", "--dry-run=server", "probe="+refusedAlways); !strings.Contains(result.Stderr, laterRefusal) {
			return fmt.Errorf("the later webhook is not called yet:\n%s", result)
		}
		return nil
	})
	return server
}

// forbidNodePorts also writes the quota's status, since its controller does not run.
func (s *shop) forbidNodePorts(t *testing.T) {
	t.Helper()
	none := corev1.ResourceList{corev1.ResourceServicesNodePorts: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "no-node-ports"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}
	cluster.Must(t, s.Client.Create(t.Context(), quota))
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	cluster.Must(t, s.Client.Status().Update(t.Context(), quota))
	cluster.Eventually(t, func() error {
		result := s.Admin.Kubectl(t, "-n", s.name, "create", "service", "nodeport", "probe", "--tcp=80", "--dry-run=server")
		if !strings.Contains(result.Stderr, quotaRefusal) {
			return fmt.Errorf("the quota does not count yet:\n%s", result)
		}
		return nil
	})
}

const quotaRefusal = "exceeded quota"

// wantRefused checks that something other than the guard refused a command.
func wantRefused(t *testing.T, result cluster.Result, refusal string) {
	t.Helper()
	if result.OK() || !strings.Contains(result.Stderr, refusal) {
		t.Fatalf("this should have failed with %q:\n%s", refusal, result)
	}
}
