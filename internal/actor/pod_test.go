package actor_test

import (
	"testing"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
)

func TestWhoWritesFromAPod(t *testing.T) {
	settings := config.Default()
	settings.Identities.People, settings.Identities.Controllers = []string{"system:serviceaccount:a:person"}, []string{"system:serviceaccount:a:robot"}
	directory := actor.NewDirectory(settings)
	for _, test := range []struct {
		account, manager string
		origin           actor.Origin
		want             actor.Kind
	}{
		{"any", "kubectl-client-side-apply", actor.ByGit, actor.Controller},
		{"any", "kubectl-client-side-apply", actor.ByController, actor.Person},
		{"any", "kubectl-client-side-apply", actor.Unreadable, actor.Person},
		{"any", "Mozilla", actor.ByController, actor.Person},
		{"any", "flux-operator-web", actor.ByController, actor.Person},
		{"any", "operator", actor.ByHand, actor.Controller},
		{"any", "", actor.ByHand, actor.Person},
		{"any", "", actor.ByGit, actor.Controller},
		{"any", "", actor.ByController, actor.Controller},
		{"any", "", actor.Unreadable, actor.Controller},
		{"person", "kubectl-patch", actor.ByGit, actor.Person},
		{"robot", "", actor.ByHand, actor.Controller},
	} {
		user := actor.User{Name: "system:serviceaccount:a:" + test.account, Extra: map[string][]string{actor.PodExtra: {"pod"}}}
		got := directory.Identify(user, test.manager, "")
		if got.NeedsPod() {
			got = got.StartedBy(test.origin)
		}
		if got.Kind != test.want {
			t.Errorf("%+v: got %s", test, got.Kind)
		}
	}
}
