package inmemory

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

// User is someone who sends requests.
type User struct {
	Name string
	// May stands for RBAC. The namespace is empty for the whole cluster.
	May func(verb, resource, namespace string) bool
}

// Admin may do anything.
var Admin = User{"admin@example.com", func(string, string, string) bool { return true }}

// As returns the transport of a user's client.
func (c *Cluster) As(user User) http.RoundTripper { return transport{c, user} }

type transport struct {
	*Cluster
	user User
}

// call is one request.
type call struct {
	*Cluster
	*request.RequestInfo
	user     User
	http     *http.Request
	resource metav1.APIResource
	body     []byte
	warnings []string
}

var requestInfos = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// RoundTrip implements http.RoundTripper.
func (t transport) RoundTrip(sent *http.Request) (*http.Response, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	c := &call{Cluster: t.Cluster, user: t.user, http: sent}
	var err error
	if c.RequestInfo, err = requestInfos.NewRequestInfo(sent); err != nil {
		return nil, err
	}
	if c.body, err = io.ReadAll(cmp.Or[io.ReadCloser](sent.Body, http.NoBody)); err != nil {
		return nil, err
	}
	c.reconcile()
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", "application/json")
	answer, err := c.serve()
	for _, warning := range c.warnings {
		header, err := utilnet.NewWarningHeader(299, "-", warning)
		c.must(err)
		response.Header().Add("Warning", header)
	}
	if failure, failed := errors.AsType[*apierrors.StatusError](err); failed {
		failure.ErrStatus.APIVersion, failure.ErrStatus.Kind = "v1", "Status"
		response.WriteHeader(int(failure.ErrStatus.Code))
		answer, err = failure.ErrStatus, nil
	}
	_, _ = response.Write(c.encode(answer))
	return response.Result(), err
}

func (c *call) serve() (any, error) {
	if !c.IsResourceRequest {
		return c.discover(), nil
	}
	served := c.resourcesIn(path.Join(c.APIGroup, c.APIVersion))
	at := slices.IndexFunc(served, func(resource metav1.APIResource) bool { return resource.Name == c.Resource })
	name := schema.GroupResource{Group: c.APIGroup, Resource: c.Resource}
	if at < 0 {
		return nil, apierrors.NewNotFound(name, "")
	}
	if c.resource = served[at]; strings.HasSuffix(c.resource.Kind, "Review") && c.Verb == "create" {
		return c.review(), nil
	}
	if !c.user.May(c.Verb, c.Resource, c.Namespace) {
		return nil, apierrors.NewForbidden(name, c.Name, fmt.Errorf("User %q cannot %s resource %q", c.user.Name, c.Verb, c.Resource))
	}
	if !c.resource.Namespaced {
		c.Namespace = ""
	}
	old := c.objects[key{c.Resource, c.Namespace, c.Name}]
	switch {
	case c.Verb == "list":
		return c.list(), nil
	case c.Verb == "create":
		return c.create()
	case old == nil:
		return nil, apierrors.NewNotFound(name, c.Name)
	case c.Verb == "get":
		return old, nil
	case c.Verb == "delete":
		return old, c.write(old, nil)
	default:
		next := c.patched(old, c.body)
		return next, c.write(old, next)
	}
}

func (c *call) discover() any {
	switch c.Path {
	case "/version":
		return version.Info{GitVersion: "v1.34.3"}
	case "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}
	case "/apis":
		return apiGroups()
	}
	_, apiVersion, _ := strings.Cut(c.Path[1:], "/")
	return metav1.APIResourceList{GroupVersion: apiVersion, APIResources: c.resourcesIn(apiVersion)}
}

// review finds that no ServiceAccount has any right.
func (c *call) review() any {
	asked, _, err := scheme.Codecs.UniversalDeserializer().Decode(c.body, nil, nil)
	c.must(err)
	switch review := asked.(type) {
	case *authenticationv1.SelfSubjectReview:
		review.Status.UserInfo.Username = c.user.Name
	case *authorizationv1.SelfSubjectAccessReview:
		right := review.Spec.ResourceAttributes
		review.Status.Allowed = c.user.May(right.Verb, right.Resource, right.Namespace)
	}
	return asked
}

func (c *call) list() any {
	byLabels, err := labels.Parse(c.http.URL.Query().Get("labelSelector"))
	c.must(err)
	byFields := fields.ParseSelectorOrDie(c.http.URL.Query().Get("fieldSelector"))
	items := []any{}
	for _, item := range c.all() {
		selected := fields.Set{}
		for _, term := range byFields.Requirements() {
			selected[term.Field], _, _ = unstructured.NestedString(item.Object, strings.Split(term.Field, ".")...)
		}
		isThere := item.GetKind() == c.resource.Kind && (c.Namespace == "" || c.Namespace == item.GetNamespace())
		if isThere && byLabels.Matches(labels.Set(item.GetLabels())) && byFields.Matches(selected) {
			items = append(items, item)
		}
	}
	return map[string]any{"apiVersion": apiVersionOf(c.resource), "kind": c.resource.Kind + "List", "metadata": map[string]any{}, "items": items}
}

func (c *call) create() (any, error) {
	created := c.decode(c.body)
	if c.objects[keyOf(created)] != nil {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{Resource: c.Resource}, created.GetName())
	}
	created.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: c.fieldManager(), Operation: metav1.ManagedFieldsOperationUpdate}})
	c.store(created)
	return created, nil
}

func (c *call) fieldManager() string { return c.http.URL.Query().Get("fieldManager") }

func (c *call) isDryRun() bool {
	return c.http.URL.Query().Has("dryRun") || c.Verb == "delete" && strings.Contains(string(c.body), `"dryRun"`)
}

// write makes next, which is nil in a deletion, what the guard has made of it.
func (c *call) write(old, next *object) error {
	if err := c.admit(old, next); err != nil || c.isDryRun() {
		return err
	}
	if next == nil {
		delete(c.objects, keyOf(old))
	} else {
		c.store(next)
	}
	return nil
}

func (c *Cluster) patched(old *object, patch []byte) *object {
	next, err := jsonpatch.MergePatch(c.encode(old), patch)
	c.must(err)
	return c.decode(next)
}
