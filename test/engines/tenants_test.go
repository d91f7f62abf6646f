package engines

import (
	"fmt"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// kustomize-controller 871, 974
func TestTwoKustomizationsThatDeclareOneNamespaceBothSyncAsTheirOwnAccounts(t *testing.T) {
	f := sharedFlux(t)
	t.Parallel()
	name := uniqueName("shared")
	deploy := func(team string, manifests standin.Manifests) (*fluxApp, *cluster.User) {
		account := f.ServiceAccount(t, f.home, name+team).Grant(t, cluster.Everywhere, "cluster-admin")
		namespace := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: x%s}}}", name, team)
		return f.deployKustomization(t, name+team, manifests.With(t, namespace),
			fmt.Sprintf("spec: {targetNamespace: %s, serviceAccountName: %s}", name, name+team)), account
	}
	first, _ := deploy("-a", smallShop(t))
	second, account := deploy("-b", nil)

	t.Log("Each takes the Namespace back from the other.")
	for _, app := range []*fluxApp{first, second, first} {
		app.Heal(t)
		if got := f.Admin.Kubectl(t, "get", "namespace", name, "-o", "jsonpath={.metadata.labels.team}").Stdout; got != "x"+app.name[len(name):] {
			t.Errorf("after %s has synced, the team is %q", app.name, got)
		}
	}

	t.Log("The account is no engine for what only the other owner applies, whatever field manager it names.")
	wantDenied(t, account.Kubectl(t, "-n", name, "set", "env", "deployment/checkout", "BANNER=mine", "--field-manager=kustomize-controller"), first.name)
	wantDenied(t, account.Kubectl(t, "-n", name, "label", "--overwrite", "deployment/checkout", "kustomize.toolkit.fluxcd.io/name="+second.name), first.name)
}
