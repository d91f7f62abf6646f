package plain_test

import (
	"testing"

	"gitonly.dev/gitonly/internal/text/plain"
)

func TestAGrantCanBePastedWhateverTheUserIsCalled(t *testing.T) {
	for got, want := range map[string]string{
		plain.ResponderBinding("https://id/a b", "shop"): "kubectl -n shop create rolebinding 'gitonly-responder-https:--id-a b' --clusterrole=gitonly-responder '--user=https://id/a b'",
		plain.ResponderBinding("me", ""):                 "kubectl create clusterrolebinding gitonly-responder-me --clusterrole=gitonly-responder --user=me",
		plain.RoleAndBinding("me", "", []string{"get", "patch"}, "nodes", "a"): "kubectl create clusterrole get-patch-nodes-a-me --verb=get,patch --resource=nodes --resource-name=a && " +
			"kubectl create clusterrolebinding get-patch-nodes-a-me --clusterrole=get-patch-nodes-a-me --user=me",
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
