package cluster

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WithLink are a hub's values.
func WithLink() Values { return Values{"clusterName": "central", "link": Values{"enabled": true}} }

// RunLink runs the pod of a release that has [WithLink], until t ends.
func (g *Guard) RunLink(t T) *Replica {
	t.Helper()
	deployment := &appsv1.Deployment{}
	Must(t, g.cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: GuardNamespace, Name: GuardName + "-link"}, deployment))
	link := newReplica(t, g.cluster, &deployment.Spec.Template, g.options.Binary)
	link.launch(t)
	t.Cleanup(func() { link.cleanUp(t) })
	link.waitUntilReady(t)
	return link
}

// ArgoCDManager is the account that `argocd cluster add` makes.
func (c *Cluster) ArgoCDManager(t T) *User {
	t.Helper()
	return c.ServiceAccount(t, "kube-system", "argocd-manager").Grant(t, Everywhere, "cluster-admin")
}

// ClusterSecret is what `argocd cluster add` stores on a hub, so that Argo CD acts as the user.
func (u *User) ClusterSecret(t T, name string) *corev1.Secret {
	t.Helper()
	connection := u.Config()
	config, err := json.Marshal(Values{"bearerToken": connection.BearerToken, "tlsClientConfig": Values{
		"caData": connection.CAData, "certData": connection.CertData, "keyData": connection.KeyData,
	}})
	Must(t, err)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "cluster-" + name, Labels: map[string]string{
			"argocd.argoproj.io/secret-type": "cluster", "fleet": "spokes",
		}},
		StringData: map[string]string{"name": name, "server": connection.Host, "config": string(config)},
	}
}

// WithContext is the same user, whose kubeconfig also has a context of that name for a user of another cluster.
func (u *User) WithContext(t T, name string, other *User) *User {
	t.Helper()
	own, err := clientcmd.LoadFromFile(u.Kubeconfig)
	Must(t, err)
	theirs, err := clientcmd.LoadFromFile(other.Kubeconfig)
	Must(t, err)
	context := theirs.Contexts[theirs.CurrentContext]
	own.Clusters[name], own.AuthInfos[name], own.Contexts[name] = theirs.Clusters[context.Cluster], theirs.AuthInfos[context.AuthInfo], context
	context.Cluster, context.AuthInfo = name, name
	content, err := clientcmd.Write(*own)
	Must(t, err)
	both := *u
	both.Kubeconfig = u.cluster.WriteFile(t, "kubeconfig-*", content)
	return &both
}
