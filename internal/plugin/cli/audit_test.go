package cli

import (
	"os"
	"strings"
	"testing"
)

const slippedWrite = `{"auditID":"1","stage":"ResponseComplete","requestReceivedTimestamp":"2026-03-31T09:05:00.123456Z","verb":"delete",` +
	`"user":{"username":"dev@example.com"},"objectRef":{"resource":"services","namespace":"shop","name":"checkout"},"responseStatus":{"code":200},` +
	`"annotations":{"failed-open.mutation.webhook.admission.k8s.io/round_0_index_0":"mutate.gitonly.dev"}}` + "\n"

const logCoverage = "Coverage of the audit log: A log does not show whether the guard was in force, only which writes failed open.\n"

func auditOffline(t *testing.T, stdin, args string) (stdout, stderr string, code int) {
	t.Helper()
	return runOffline(t, stdin, append([]string{"kubectl-gitonly", "audit"}, strings.Fields(args)...)...)
}

func TestAnAuditorPipesInALogWithoutACluster(t *testing.T) {
	stdout, stderr, code := auditOffline(t, slippedWrite+"{\n", "--from-audit-log - --user dev@example.com --until 2026-03-31 -o CSV")
	const row = "2026-03-31T09:05:00Z,2026-03-31T09:05:00Z,1,failed-open,dev@example.com,,shop,services,checkout,,delete,,no answer from mutate.gitonly.dev,,,,,,,\n"
	if !strings.HasSuffix(stdout, "window,cause,commit,evidence,ticket,cluster\n"+row) || code != 0 ||
		stderr != logCoverage+"Warning: standard input: skipped 1 damaged line of 2, the first at line 2.\n" {
		t.Errorf("got %q, %q and exit code %d", stdout, stderr, code)
	}
}

func TestAnAuditorsGlobReadsEveryLogAndNamesAnEmptyOne(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"audit.log": "", "audit-1.log": slippedWrite} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stdout, stderr, _ := auditOffline(t, "", "--from-audit-log audit.log audit-1.log")
	if !strings.Contains(stdout, "services/checkout") || stderr != logCoverage+"Warning: audit.log is empty.\n" {
		t.Errorf("got %q and %q", stdout, stderr)
	}
}

func TestAScriptGetsEmptyListsWhenNothingMatches(t *testing.T) {
	stdout, stderr, code := auditOffline(t, slippedWrite, "--from-audit-log - -n elsewhere --group-by user -o json")
	for _, list := range []string{"entries", "windows", "groups"} {
		if !strings.Contains(stdout, `"`+list+`": []`) || !strings.Contains(stderr, "Nothing found in namespace elsewhere") || code != 0 {
			t.Errorf("%s: got %s, %q and exit code %d", list, stdout, stderr, code)
		}
	}
}

func TestAnAuditorsMistakeIsNamedBeforeTheClusterIsAsked(t *testing.T) {
	for args, want := range map[string]string{
		"--since 01/02/2026":                    `--since: "01/02/2026" is not a length of time`,
		"--since 1h --until 2h":                 "must come before --until",
		"--verdict deny":                        `"deny" is not one of denied, would-deny`,
		"--verdict failed-open":                 "needs --from-audit-log",
		"--group-by person":                     `"person" is not one of user, app`,
		"--group-by user -o html":               "does not apply to the HTML report",
		"-o wide":                               `"wide" is not one of csv, html, json, table, yaml`,
		"deploy/checkout":                       "takes no arguments",
		"--from-audit-log none.log":             "none.log",
		"--merge none.json":                     "none.json",
		"--from-audit-log - --merge q1.json":    "would count twice",
		"--from-export q1.json --contexts prod": "give each file to --merge",
		"--contexts prod --context staging":     "cannot be combined with --context",
		"--contexts prod,stagin":                `no context "stagin". It has: prod, staging`,
		"--contexts prod,staging":               "no cluster could be read",
		"--from-audit-log .":                    "reading .",
	} {
		if stdout, stderr, code := auditOffline(t, "", args); stdout != "" || !strings.Contains(stderr, want) || code != 1 {
			t.Errorf("%s: got %q, %q and exit code %d", args, stdout, stderr, code)
		}
	}
}

func TestAnEmptyLogGivesItsCauseAndNoReport(t *testing.T) {
	for _, log := range []string{"", "\r\n\n"} {
		if stdout, stderr, code := auditOffline(t, log, "--from-audit-log - -o json"); stdout != "" || !strings.Contains(stderr, "standard input: the log is empty") || code != 1 {
			t.Errorf("for %q, got %q, %q and exit code %d", log, stdout, stderr, code)
		}
	}
}

func TestAnImpersonatedWriteHasBothNames(t *testing.T) {
	log := strings.Replace(slippedWrite, `"user":`, `"impersonatedUser":{"username":"deployer"},"user":`, 1)
	for format, want := range map[string]string{"": "dev@example.com as deployer", " -o csv": ",deployer,dev@example.com,", " -o html": "dev@example.com as deployer"} {
		if stdout, _, _ := auditOffline(t, log, "--from-audit-log -"+format); !strings.Contains(stdout, want) {
			t.Errorf("%s lacks %q:\n%s", format, want, stdout)
		}
	}
}
