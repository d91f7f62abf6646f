package flux

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/gitopstest"
	"gitonly.dev/gitonly/internal/object/fields"
)

const (
	isReady       = "conditions: [{type: Ready, status: 'True'}]"
	fromElsewhere = "sourceRef: {kind: GitRepository, name: other}"
)

func TestWhichDependentsAPauseStalls(t *testing.T) {
	var known []*fields.Object
	for name, spec := range map[string]string{
		"same-source":  fromGit + ", dependsOn: [{name: base}]",
		"behind-that":  fromElsewhere + ", dependsOn: [{name: same-source, namespace: flux}, {name: behind-that}]",
		"other-source": fromElsewhere + ", dependsOn: [{name: base}]",
		"suspended":    fromGit + ", suspend: true, dependsOn: [{name: base}]",
		"unrelated":    fromGit + ", dependsOn: [{name: base, namespace: other}]",
	} {
		known = append(known, ownerWith(t, kindKustomization, name, spec, isReady))
	}
	view := gitopstest.View(Engine{}, known...)
	for status, want := range map[string]string{isReady: "behind-that same-source", "": "behind-that other-source same-source"} {
		var names []string
		for _, owner := range (pauser{}).Foresee(view, gitops.Intent{Owner: ownerWith(t, kindKustomization, "base", fromGit, status)}).Stalled {
			names = append(names, owner.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("with the status {%s}: got %q, want %q", status, got, want)
		}
	}
}

func TestWhichDependenciesARollbackWaitsFor(t *testing.T) {
	for name, test := range map[string]struct{ entry, spec, status, want string }{
		"one that is Ready":              {"name: base", fromGit, isReady, "{<nil> [] []}"},
		"one that is not":                {"name: base", fromGit, "", "{<nil> [The rollback waits until Flux Kustomization flux/base is Ready"},
		"one that is missing":            {"name: gone", fromGit, isReady, "{it depends on Flux Kustomization flux/gone, which does not exist"},
		"a suspended one of this source": {"name: base", fromGit + ", suspend: true", isReady, "{it would wait for"},
		"a suspended one of another":     {"name: base", fromElsewhere + ", suspend: true", isReady, "{<nil> [] []}"},
		"one with its own test":          {"name: base, readyExpr: 'true'", fromGit + ", suspend: true", isReady, "{<nil> [The rollback waits unless its readyExpr"},
	} {
		view := gitopstest.View(Engine{}, ownerWith(t, kindKustomization, "base", test.spec, test.status))
		owner := ownerWith(t, kindKustomization, "shop", fromGit+", dependsOn: [{"+test.entry+"}]", isReady)
		if got := fmt.Sprint(pauser{}.Foresee(view, gitops.Intent{Owner: owner, RollsBack: true})); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
