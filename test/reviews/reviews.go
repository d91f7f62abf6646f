// Package reviews posts AdmissionReviews straight to a webhook, for loads that an API server would be too slow to send.
package reviews

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
)

// Person is who the reviews of [OfPatch] come from.
const Person = "dev@example.com"

// OfPatch is the review of a person's strategic merge patch. The new object comes from a dry run, so
// its managedFields are the API server's own.
func OfPatch(t cluster.T, c *cluster.Cluster, live *unstructured.Unstructured, patch string) []byte {
	t.Helper()
	const manager = "kubectl-patch"
	patched := live.DeepCopy()
	cluster.Must(t, c.Client.Patch(t.Context(), patched, client.RawPatch(types.StrategicMergePatchType, []byte(patch)), client.DryRunAll, client.FieldOwner(manager)))
	kind := live.GroupVersionKind()
	mapping, err := c.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	cluster.Must(t, err)

	request := &admissionv1.AdmissionRequest{
		UID: uuid.NewUUID(), Operation: admissionv1.Update, DryRun: new(false),
		Kind: metav1.GroupVersionKind(kind), Resource: metav1.GroupVersionResource(mapping.Resource),
		Namespace: live.GetNamespace(), Name: live.GetName(),
		UserInfo: authenticationv1.UserInfo{Username: Person, Groups: []string{"system:authenticated"}},
		Object:   runtime.RawExtension{Object: patched}, OldObject: runtime.RawExtension{Object: live},
		Options: runtime.RawExtension{Object: &metav1.UpdateOptions{
			TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "UpdateOptions"}, FieldManager: manager,
		}},
	}
	request.RequestKind, request.RequestResource = &request.Kind, &request.Resource
	review, err := json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"}, Request: request,
	})
	cluster.Must(t, err)
	return review
}

// Webhook is called as the API server calls it: over HTTP/1.1 and TLS, on connections that stay open.
type Webhook struct {
	url    string
	client *http.Client
}

// At is the webhook at a URL.
func At(t cluster.T, url string, trust *tls.Config) *Webhook {
	transport := &http.Transport{TLSClientConfig: trust, MaxIdleConnsPerHost: 32}
	t.Cleanup(transport.CloseIdleConnections)
	return &Webhook{url: url, client: &http.Client{Transport: transport, Timeout: cluster.Patience}}
}

// AtReplica is a replica's mutating webhook. It is called first, so it is the one that denies.
func AtReplica(t cluster.T, c *cluster.Cluster, replica *cluster.Replica) *Webhook {
	t.Helper()
	return At(t, "https://"+replica.Endpoint("webhook")+MutatePath(t, c), GuardTrust(t, c))
}

// MutatePath has the guard's secret, which an admin can read.
func MutatePath(t cluster.T, c *cluster.Cluster) string {
	t.Helper()
	configuration := &registrationv1.MutatingWebhookConfiguration{}
	cluster.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: "zz-" + cluster.GuardName}, configuration))
	return *configuration.Webhooks[0].ClientConfig.Service.Path
}

// GuardTrust accepts the certificates that the API server would accept from the guard now.
func GuardTrust(t cluster.T, c *cluster.Cluster) *tls.Config {
	t.Helper()
	configuration := &registrationv1.ValidatingWebhookConfiguration{}
	cluster.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: cluster.GuardName}, configuration))
	return Trust(t, configuration.Webhooks[0].ClientConfig.CABundle, cluster.GuardName+"."+cluster.GuardNamespace+".svc")
}

// Trust accepts certificates for a name from the authorities in a PEM bundle.
func Trust(t cluster.T, bundle []byte, name string) *tls.Config {
	t.Helper()
	roots, err := certutil.NewPoolFromBytes(bundle)
	cluster.Must(t, err)
	return &tls.Config{RootCAs: roots, ServerName: name}
}

// Post returns the webhook's answer.
func (w *Webhook) Post(ctx context.Context, review []byte) (*admissionv1.AdmissionResponse, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(review))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var answer admissionv1.AdmissionReview
	if json.Unmarshal(body, &answer) != nil || answer.Response == nil {
		return nil, fmt.Errorf("%s answered %s: %.500s", w.url, response.Status, body)
	}
	return answer.Response, nil
}

// Denies is nil if the webhook denies the review, with a message that holds words.
func (w *Webhook) Denies(ctx context.Context, review []byte, words string) error {
	answer, err := w.Post(ctx, review)
	if err == nil && (answer.Allowed || answer.Result == nil || !strings.Contains(answer.Result.Message, words)) {
		err = fmt.Errorf("%s did not deny with %q: %.1000s", w.url, words, answer)
	}
	return err
}
