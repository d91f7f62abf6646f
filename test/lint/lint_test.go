// Package lint tests make lint as contributors run it.
package lint

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
)

// gosec objects to this file, and .golangci.yml excuses it only under test/.
const weakRandom = `package dice

import "math/rand/v2"

func Roll() int { return rand.IntN(6) }
`

func TestLintGivesTheSameAnswerWhereverTheCheckoutIs(t *testing.T) {
	linter := installedLinter(t)
	lint := func(checkout string) (string, error) {
		out, err := exec.CommandContext(t.Context(), "make", "-C", checkout, "lint-go", "GOLANGCI_LINT="+linter).CombinedOutput()
		return string(out), err
	}
	expectClean := func(what, checkout string) {
		t.Helper()
		if out, err := lint(checkout); err != nil {
			t.Errorf("%s: %v\n%s", what, err, out)
		}
	}

	first := checkoutWithDiceIn(t, "test/dice")
	expectClean("the first checkout", first)
	expectClean("a second checkout", checkoutWithDiceIn(t, "test/dice"))
	cluster.Must(t, os.Rename(first, first+"-moved"))
	expectClean("the first checkout, moved", first+"-moved")

	if out, err := lint(checkoutWithDiceIn(t, "dice")); err == nil || !strings.Contains(out, "G404") {
		t.Errorf("outside test/, gosec should object, but make ended with %v:\n%s", err, out)
	}
}

// installedLinter is the one that make lint has fetched. Only CI insists on it.
func installedLinter(t *testing.T) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(cluster.Root(t), "bin/.tools/golangci-lint/*/bin/golangci-lint"))
	cluster.Must(t, err)
	if len(found) == 0 {
		cluster.SkipOutsideCI(t, "this needs golangci-lint: run make lint first")
	}
	return found[len(found)-1]
}

// checkoutWithDiceIn makes a module of one small package, with this project's Makefile and lint rules.
func checkoutWithDiceIn(t *testing.T, folder string) string {
	t.Helper()
	checkout := filepath.Join(t.TempDir(), "checkout")
	cluster.Must(t, os.MkdirAll(filepath.Join(checkout, folder), 0o750))
	cluster.Must(t, os.WriteFile(filepath.Join(checkout, folder, "dice.go"), []byte(weakRandom), 0o600))
	cluster.Must(t, os.WriteFile(filepath.Join(checkout, "go.mod"), []byte("module example.com/dice\n\ngo 1.22\n"), 0o600))
	for _, name := range []string{"Makefile", ".golangci.yml"} {
		content, err := os.ReadFile(filepath.Join(cluster.Root(t), name))
		cluster.Must(t, err)
		cluster.Must(t, os.WriteFile(filepath.Join(checkout, name), content, 0o600))
	}
	return checkout
}
