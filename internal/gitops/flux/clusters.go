package flux

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"gitonly.dev/gitonly/internal/gitops"
)

// ClusterSecrets implements gitops.Router.
func (Engine) ClusterSecrets() string { return "" }

// MayRoute implements gitops.Router. An owner can name a Secret only in its own namespace.
func (Engine) MayRoute(gitops.View, *gitops.Owner) bool { return true }

// Route implements gitops.Router. A tenant may have written the kubeconfig.
func (Engine) Route(secret map[string][]byte, key string) (route gitops.Route) {
	if key == "" && secret["value"] == nil {
		key = "value.yaml"
	}
	content := secret[cmp.Or(key, "value")]
	if len(content) == 0 {
		return gitops.Route{Fault: fmt.Errorf("it has no entry %s", cmp.Or(key, "value"))}
	}
	// The library's errors can quote the file.
	config, err := clientcmd.Load(content)
	if err != nil || config.Contexts[config.CurrentContext] == nil || config.Clusters[config.Contexts[config.CurrentContext].Cluster] == nil {
		return gitops.Route{Fault: errors.New("it is not a kubeconfig with a current context")}
	}
	context := config.Contexts[config.CurrentContext]
	cluster, user := config.Clusters[context.Cluster], cmp.Or(config.AuthInfos[context.AuthInfo], &clientcmdapi.AuthInfo{})
	route.Server = strings.TrimRight(cluster.Server, "/")
	if user.Exec != nil || user.AuthProvider != nil || user.TokenFile+user.ClientCertificate+user.ClientKey+cluster.CertificateAuthority != "" {
		route.Fault = gitops.ErrNeedsHelper
	} else if route.Connection, err = clientcmd.NewNonInteractiveClientConfig(*config, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig(); err != nil {
		route.Fault = errors.New("its kubeconfig is not valid")
	}
	return route
}
