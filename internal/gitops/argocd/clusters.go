package argocd

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/ignore"
)

// ClusterSecrets implements gitops.Router.
func (Engine) ClusterSecrets() string { return keyPrefix + "secret-type=cluster" }

// clusterConfig is the entry "config" of a cluster's Secret.
type clusterConfig struct {
	Username    string `json:"username"`
	Password    string `json:"password"`
	BearerToken string `json:"bearerToken"`
	ProxyURL    string `json:"proxyUrl"`
	TLS         struct {
		Insecure   bool   `json:"insecure"`
		ServerName string `json:"serverName"`
		CertData   []byte `json:"certData"`
		KeyData    []byte `json:"keyData"`
		CAData     []byte `json:"caData"`
	} `json:"tlsClientConfig"`
	AWS  any `json:"awsAuthConfig"`
	Exec any `json:"execProviderConfig"`
}

// Route implements gitops.Router.
func (Engine) Route(secret map[string][]byte, _ string) gitops.Route {
	route := gitops.Route{Name: string(secret["name"]), Server: strings.TrimRight(string(secret["server"]), "/")}
	route.IsLocal = strings.HasPrefix(route.Server, localServer)
	var config clusterConfig
	if json.Unmarshal(secret["config"], &config) != nil && len(secret["config"]) > 0 {
		route.Fault = errors.New("its entry config is not a cluster's settings in JSON")
		return route
	}
	proxy, err := url.Parse(config.ProxyURL)
	switch {
	case config.AWS != nil || config.Exec != nil || strings.HasPrefix(route.Server, "arn:"):
		route.Fault = gitops.ErrNeedsHelper
	case err != nil:
		route.Fault = errors.New("its proxyUrl is not a URL")
	default:
		route.Connection = &rest.Config{
			Host: route.Server, Username: config.Username, Password: config.Password, BearerToken: config.BearerToken,
			TLSClientConfig: rest.TLSClientConfig{
				Insecure: config.TLS.Insecure, ServerName: config.TLS.ServerName, CertData: config.TLS.CertData, KeyData: config.TLS.KeyData, CAData: config.TLS.CAData,
			},
		}
		if config.ProxyURL != "" {
			route.Connection.Proxy = http.ProxyURL(proxy)
		}
	}
	return route
}

// MayRoute implements gitops.Router. Whoever can write an Application in a namespace of their own can make it name any installation.
// The project of a cluster's Secret does not matter, since it keeps no other project from that cluster.
func (Engine) MayRoute(view gitops.View, owner *gitops.Owner) bool {
	app, _ := owner.Detail.(*detail)
	project := projectsOf(view, &noSettings, app.installation, app.project)[0]
	return owner.Ref.Namespace == app.installation ||
		slices.ContainsFunc(project.sourceNamespaces, func(pattern string) bool { return ignore.Glob(pattern, owner.Ref.Namespace) })
}
