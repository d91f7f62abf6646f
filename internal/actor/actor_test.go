package actor_test

import (
	"testing"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
)

func TestWhoIsWho(t *testing.T) {
	settings := config.Default()
	settings.Identities.People = []string{"system:serviceaccount:ci:*-runner"}
	settings.Identities.Controllers = []string{"group:robots", "system:serviceaccount:ci:*"}
	directory := actor.NewDirectory(settings)

	account := func(name string) actor.User { return actor.User{Name: "system:serviceaccount:" + name} }
	inPod := func(name string) actor.User {
		user := account(name)
		user.Extra = map[string][]string{actor.PodExtra: {"pod"}}
		return user
	}
	for _, test := range []struct {
		user    actor.User
		manager string
		want    actor.Kind
	}{
		{account("kube-system:horizontal-pod-autoscaler"), "", actor.System},
		{actor.User{Name: "system:node:a"}, "", actor.System},
		{account("kube-system:default"), "", actor.Person},
		{actor.User{Name: "system:admin", Groups: []string{"system:masters"}}, "", actor.Person},
		{actor.User{Name: "dev"}, "argocd-controller", actor.Person},
		{inPod("argocd:argocd-application-controller"), "kubectl-client-side-apply", actor.Engine},
		{inPod("tenant:argocd-application-controller"), "argocd-controller", actor.Controller},
		{inPod("argocd:argocd-server"), "argocd-controller", actor.Person},
		{account("kube-system:argocd-manager"), "argocd-controller", actor.Engine},
		{account("kube-system:argocd-manager"), "argocd-server", actor.Person},
		{account("shop:tenant"), "kustomize-controller", actor.Engine},
		{inPod("keda:operator"), "", actor.Controller},
		{inPod("keda:operator"), "kubectl-edit", actor.Person},
		{inPod("keda:operator"), "helm", actor.Person},
		{inPod("ci:deploy-runner"), "", actor.Person},
		{account("ci:bot"), "kubectl", actor.Controller},
		{actor.User{Name: "r2", Groups: []string{"robots"}}, "kubectl", actor.Controller},
	} {
		if got := directory.Identify(test.user, test.manager, "system:serviceaccount:shop:tenant").Kind; got != test.want {
			t.Errorf("%s with the manager %q is a %s, want %s", test.user.Name, test.manager, got, test.want)
		}
	}
}
