package engines

import (
	"os"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

func TestEveryHandEditGetsItsVerdictUnderTheRealEngines(t *testing.T) {
	onlyInFullSuite(t)
	forEachEngine(t, wantEveryHandEditsVerdict)
}

func wantEveryHandEditsVerdict(t *testing.T, s *shop) {
	table, err := os.ReadFile("../recordings/edits.tsv")
	cluster.Must(t, err)
	developer := s.developer.In(t, s.name)
	app, underArgoCD := s.engine.(*argoApp)
	cluster.Eventually(t, func() error { return developer.Shell(t, "kubectl get rs -l app=worker -o name | grep .").Err() })
	isByLabel := underArgoCD && s.checkout(t).Annotations[trackingID] == ""
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		columns := strings.Split(row, "\t")
		name, want, command := columns[0], columns[1], standin.Expand(columns[4], s.name)
		viaUI := strings.HasPrefix(command, "argocd ")
		if !underArgoCD && (viaUI || strings.Contains(command, "tracking-id")) || s.file == templateFile && strings.Contains(command, "queues.") {
			continue
		}
		if isByLabel && strings.Contains(command, "tracking-id") {
			command = "kubectl label deploy/checkout app.kubernetes.io/instance-"
		}
		if viaUI {
			command += " --plaintext --server=" + app.Server()
		}
		result, got := developer.Shell(t, command), "allow"
		switch {
		case !result.OK() && strings.Contains(result.Stderr, "denied the request"):
			got = "deny"
		case !result.OK():
			got = "an error"
		case strings.Contains(result.Stderr, "not in Git"):
			got = "warn"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s:\n%s", name, got, want, result)
		}
	}
}
