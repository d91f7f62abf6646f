package e2e

import (
	"fmt"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestWithTheGuardDownOnlyPeoplesEditsToManagedObjectsStop(t *testing.T) {
	t.Parallel()
	w := newWorld(t, cluster.Options{Controllers: true}, cluster.Values{
		"identities": cluster.Values{"people": []string{"system:serviceaccount:*:ci"}, "engines": []string{"hub-*"}, "controllers": []string{"group:robots"}},
	})
	w.NeedControllers(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, childApplication+`
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader}, spec: {holderIdentity: a}}`)
	editor := func(user *cluster.User) *cluster.User {
		return user.Grant(t, cluster.Everywhere, cluster.Editor).In(t, s.Namespace)
	}
	emergency := editor(w.User(t, "last-resort@example.com", "gitonly:emergency"))
	edits := 0
	edit := func() string {
		edits++
		return fmt.Sprintf(`kubectl patch cm/checkout --field-manager=tool -p '{"data":{"timeout":"%ds"}}'`, 100+edits)
	}

	expect(t, emergency, allow, edit(), "emergency group")
	expectRecord(t, w, s, "emergency", "last-resort@example.com")
	w.guard.Stop(t)

	for _, person := range []*cluster.User{
		s.developer, w.Admin.In(t, s.Namespace), editor(w.User(t, "system:admin")), editor(w.PodAccount(t, s.Namespace, "ci")), w.ui(t, s),
	} {
		expect(t, person, "an error", edit(), `failed calling webhook "validate.gitonly.dev"`)
	}
	expect(t, s.developer, "an error", "kubectl scale deploy/checkout --replicas=9", "failed calling webhook")

	for _, other := range []*cluster.User{emergency, w.operator(t, s), editor(w.User(t, "hub-1")), editor(w.User(t, "robot", "robots"))} {
		expect(t, other, allow, edit())
	}
	s.CommitPatch(t, "Deployment/checkout", "spec: {replicas: 2}")
	s.Sync(t)
	expect(t, w.ui(t, s), allow, patchChild(`{"operation":{"sync":{}}}`))
	// gatekeeper 3829
	expect(t, s.developer, allow, `kubectl patch lease/leader -p '{"spec":{"holderIdentity":"b"}}'`)
	expect(t, s.developer, allow, `kubectl create cm unmanaged && kubectl patch cm/unmanaged -p '{"data":{"a":"b"}}' && kubectl delete cm/unmanaged`)
	expect(t, w.Admin, allow, "kubectl -n gitonly-system scale deploy/gitonly --replicas=3")

	expect(t, s.developer, allow, "kubectl autoscale deploy/checkout --min=6 --max=9")
	cluster.Eventually(t, func() error {
		return s.developer.Shell(t, "kubectl get deploy/checkout -o jsonpath={.spec.replicas} | grep -x 6").Err()
	})
	expect(t, w.gitops.ApplicationController, allow, "kubectl delete namespace/"+s.Namespace+" --timeout=2m")
}
