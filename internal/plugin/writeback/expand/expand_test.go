package expand_test

import (
	"fmt"
	"testing"

	"gitonly.dev/gitonly/internal/plugin/writeback/expand"
)

func TestAChangeKeepsTheVariablesThatItDoesNotTouch(t *testing.T) {
	syntax := expand.Braces(func(name string) string { return map[string]string{"N": "3", "HOST": "example.com"}[name] })
	for _, c := range []struct{ written, after, want, assigned string }{
		{"https://${HOST}/v1", "https://example.com:8443/v2", "https://${HOST}:8443/v2", "[]"},
		{"${N} of ${N}", "3 of 4", "${N} of 4", "[{N 4 true}]"},
		{"${N}", "30", "30", "[{N 30 true}]"},
		{"${SIZE:=5Gi}", "9Gi", "9Gi", "[{SIZE 9Gi true}]"},
		{"echo $$HOME\n", "echo $HOME\necho ${PWD} $1\n", "echo $$HOME\necho $${PWD} $1\n", "[]"},
		{"a${EMPTY}b", "ab, c", "a${EMPTY}b, c", "[]"},
	} {
		carried := syntax.Carry(c.written, syntax.Text(c.written), c.after)
		if carried.Written != c.want || fmt.Sprint(carried.Replaced) != c.assigned || syntax.Text(c.want) != c.after {
			t.Errorf("%q to %q: got %+v", c.written, c.after, carried)
		}
	}
}

func TestAnUnknownValueIsLearnedOnlyIfAllTextsAgree(t *testing.T) {
	unknowns := expand.NewUnknowns()
	name, env := unknowns.Value("cluster", "name"), unknowns.Value("cluster", "env")
	rendered := []any{name + "-" + env, "values/" + name + ".yaml"}
	if unknowns.Agree(rendered, []any{"eu-1-prod", "values/us.yaml"}) || unknowns.Named(name) != "${name}" || unknowns.Learned() > 0 {
		t.Error("texts that contradict each other agreed")
	}
	if !unknowns.Agree(rendered, []any{"eu-1-prod", "values/eu-1.yaml"}) || unknowns.Value("cluster", "env") != "prod" {
		t.Errorf("env is %s", unknowns.Value("cluster", "env"))
	}
}
