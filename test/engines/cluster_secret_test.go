package engines

import (
	"fmt"
	"testing"
	"time"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// No app deploys to this cluster, and nothing listens at its address.
const clusterSecret = `
apiVersion: v1
kind: Secret
metadata: {namespace: argocd, name: %[1]s, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData:
  name: %[1]s
  server: https://127.0.0.1:1/%[1]s/
  namespaces: shop, pay
  clusterResources: "false"
  config: |
    {
      "tlsClientConfig": {"serverName": "spoke"},
      "bearerToken": "example-token"
    }`

// argo-cd 20179
func TestInvalidateCacheWorksOnAClusterThatIsDeclaredInGit(t *testing.T) {
	a := sharedArgoCD(t)
	t.Parallel()
	for _, mode := range []argocd.Mode{argocd.ClientSide, argocd.ServerSide} {
		t.Run(string(mode), func(t *testing.T) {
			name := uniqueName("spoke")
			a.deploy(t, name, standin.Parse(t, fmt.Sprintf(clusterSecret, name)), mode, "spec: {syncPolicy: {automated: {selfHeal: false}}}")
			annotations := func() map[string]string {
				secret, err := a.get(t, "v1", "Secret", "argocd", name)
				cluster.Must(t, err)
				return secret.GetAnnotations()
			}
			const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"
			before := annotations()

			cluster.EventuallyWithin(t, 20*time.Second, func() error { return a.InvalidateCache(t, name) })
			if after := annotations(); after["argocd.argoproj.io/refresh"] == "" || after[lastApplied] != before[lastApplied] {
				t.Errorf("want a request for a refresh, and last-applied as it was; the annotations are %q", after)
			}

			t.Log("What does change the cluster is still denied.")
			wantDenied(t, a.developer.Kubectl(t, "-n", "argocd", "patch", "secret", name, "-p", `{"stringData":{"namespaces":"shop"}}`), "data.namespaces")
			wantDenied(t, a.developer.Kubectl(t, "-n", "argocd", "patch", "secret", name, "-p",
				`{"stringData":{"config":"{\"bearerToken\":\"example-token\",\"tlsClientConfig\":{\"serverName\":\"spoke\",\"insecure\":true}}"}}`), "data.config")
		})
	}
}
