package cluster

import (
	"crypto/x509/pkix"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// User is someone with credentials of their own. Nobody is impersonated. A new user may do nothing: see [User.Grant].
type User struct {
	// Name is as the API server reports it.
	Name string
	// Kubeconfig is the path of a file that holds only this user.
	Kubeconfig string

	cluster     *Cluster
	credentials *clientcmdapi.AuthInfo
}

// User issues a client certificate.
func (c *Cluster) User(t T, name string, groups ...string) *User {
	t.Helper()
	certificate, key := c.authority.issue(t, pkix.Name{CommonName: name, Organization: groups})
	return c.newUser(t, name, "default", &clientcmdapi.AuthInfo{ClientCertificateData: certificate, ClientKeyData: key})
}

// ServiceAccount is an account whose token is used from outside a pod. It is created if need be.
func (c *Cluster) ServiceAccount(t T, namespace, name string) *User {
	t.Helper()
	return c.withToken(t, c.ensureAccount(t, namespace, name), nil)
}

// PodAccount is an account with a token that is bound to a pod, as a controller's is. It is created if need be.
func (c *Cluster) PodAccount(t T, namespace, name string) *User {
	t.Helper()
	account := c.ensureAccount(t, namespace, name)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: name + "-"},
		Spec:       corev1.PodSpec{ServiceAccountName: name, Containers: []corev1.Container{{Name: "main", Image: "never-pulled"}}},
	}
	return c.inPod(t, account, pod)
}

func (c *Cluster) ensureAccount(t T, namespace, name string) *corev1.ServiceAccount {
	t.Helper()
	c.CreateNamespace(t, namespace)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	c.ensure(t, account)
	return account
}

// inPod creates the pod, and binds a token to it.
func (c *Cluster) inPod(t T, account *corev1.ServiceAccount, pod *corev1.Pod) *User {
	t.Helper()
	Must(t, c.Client.Create(t.Context(), pod))
	return c.withToken(t, account, &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
}

func (c *Cluster) withToken(t T, account *corev1.ServiceAccount, boundTo *authenticationv1.BoundObjectReference) *User {
	t.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		BoundObjectRef:    boundTo,
		ExpirationSeconds: new(int64(30 * 24 * time.Hour / time.Second)),
	}}
	Must(t, c.Client.SubResource("token").Create(t.Context(), account, request))
	name := "system:serviceaccount:" + account.Namespace + ":" + account.Name
	return c.newUser(t, name, account.Namespace, &clientcmdapi.AuthInfo{Token: request.Status.Token})
}

func (c *Cluster) newUser(t T, name, namespace string, credentials *clientcmdapi.AuthInfo) *User {
	t.Helper()
	const context = "gitonly-test"
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{context: {Server: c.server, CertificateAuthorityData: c.authority.pem()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{context: credentials},
		Contexts:       map[string]*clientcmdapi.Context{context: {Cluster: context, AuthInfo: context, Namespace: namespace}},
		CurrentContext: context,
	})
	Must(t, err)
	return &User{Name: name, Kubeconfig: c.WriteFile(t, "kubeconfig-*", kubeconfig), cluster: c, credentials: credentials}
}

// In is the same user, with another default namespace.
func (u *User) In(t T, namespace string) *User {
	t.Helper()
	return u.cluster.newUser(t, u.Name, namespace, u.credentials)
}

// Config has no rate limit, and drops warnings.
func (u *User) Config() *rest.Config {
	return &rest.Config{
		Host:        u.cluster.server,
		BearerToken: u.credentials.Token,
		TLSClientConfig: rest.TLSClientConfig{
			CAData:   u.cluster.authority.pem(),
			CertData: u.credentials.ClientCertificateData,
			KeyData:  u.credentials.ClientKeyData,
		},
		QPS:                       -1,
		WarningHandlerWithContext: rest.NoWarnings{},
	}
}

// Client has no cache. It knows the built-in kinds and gitonly's records, and takes any other as unstructured.
func (u *User) Client(t T) client.Client {
	t.Helper()
	scheme := runtime.NewScheme()
	Must(t, clientgoscheme.AddToScheme(scheme))
	Must(t, v1alpha1.AddToScheme(scheme))
	c, err := client.New(u.Config(), client.Options{Scheme: scheme})
	Must(t, err)
	return c
}
