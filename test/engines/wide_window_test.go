package engines

import (
	"fmt"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestCommitsRollOutBesideAWindowOverManyObjects(t *testing.T) {
	onlyInFullSuite(t)
	t.Parallel()
	const objects = 40
	forEachWay(t, []way{argoCDServerSideDiff, fluxPlain}, func(t *testing.T, w way) {
		var manifests standin.Manifests
		for i := range objects {
			manifests = manifests.With(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings-%02d}, data: {key: git}}`, i))
		}
		e := w.deploy(t, manifests).breakGlass(t, "--whole-namespace")
		wantValues := func(want string) {
			t.Helper()
			cluster.Eventually(t, func() error {
				if got := e.kubectl(t, "get", "configmaps", "-o", "jsonpath={.items[*].data.key}").Stdout; got != want {
					return fmt.Errorf("the values are %q, want %q", got, want)
				}
				return nil
			})
		}
		e.oncall.Shell(t, `kubectl get configmaps -o name | grep settings- | xargs kubectl patch -p '{"data": {"key": "fix"}}'`).Must(t)
		if len(e.window(t, "trouble in "+e.name).Status.Parts) == 0 {
			t.Fatal("the window has no part")
		}

		e.commitPatch(t, "ConfigMap/settings-00", "data: {key: newer}")
		e.Notice(t)
		wantValues("newer" + strings.Repeat(" fix", objects-1))

		e.kubectl(t, "gitonly", "close", "--yes")
		e.Notice(t)
		wantValues("newer" + strings.Repeat(" git", objects-1))
		cluster.Eventually(t, func() error {
			if record := e.window(t, "trouble in "+e.name); record.Status.State != v1alpha1.StateSettled {
				return fmt.Errorf("%d changes are outstanding", record.Outstanding())
			}
			return nil
		})
	})
}
