package engines

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
)

// runbook returns the commands under a heading of docs/runbook.md, as they read for this child.
func (c *child) runbook(t *testing.T, heading string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", "runbook.md"))
	cluster.Must(t, err)
	block := regexp.MustCompile("(?s)\n## " + heading + "\n[^#]*?```sh\n(.*?)\n```").FindStringSubmatch(string(text))
	if block == nil {
		t.Fatalf("the runbook has no commands under %q", heading)
	}
	return strings.Split(regexp.MustCompile(`\bshop\b`).ReplaceAllString(block[1], c.name), "\n")
}

// work runs a symptom's commands, and returns what they printed.
func (c *child) work(t *testing.T, symptom string) (output string) {
	t.Helper()
	commands := c.runbook(t, symptom)
	if len(commands) > 3 {
		t.Errorf("%q takes %d commands", symptom, len(commands))
	}
	for _, command := range commands {
		output += c.run(t, command)
	}
	return output
}

// afterwards runs one of the commands that follow every symptom.
func (c *child) afterwards(t *testing.T, verb string, says ...string) string {
	t.Helper()
	commands := c.runbook(t, "Afterwards")
	at := slices.IndexFunc(commands, func(command string) bool { return strings.HasPrefix(command, "kubectl gitonly "+verb) })
	return c.run(t, commands[at], says...)
}

// insist has the parent sync, and the engine try to undo a fix.
func (c *child) insist(t *testing.T) {
	t.Helper()
	c.parent.Sync(t)
	c.Heal(t)
}

func (c *child) wantRestarted(t *testing.T) {
	t.Helper()
	if c.live(t, "deployment/checkout", `{.spec.template.metadata.annotations.kubectl\.kubernetes\.io/restartedAt}`) == "" {
		t.Error("the pods were not restarted")
	}
}

func TestRunbookNeedsMoreCapacity(t *testing.T) {
	t.Parallel()
	forEachChild(t, runbookLineages, func(t *testing.T, c *child) {
		c.work(t, "Needs more capacity")
		c.insist(t)
		c.wantLive(t, "deployment/checkout", "{.spec.replicas}", "10")

		c.afterwards(t, "status", "3 -> 10")
		c.afterwards(t, "extend", "is now open until")
		c.repo.Git(t, "config", "http.receivepack", "true")
		c.afterwards(t, "patch")
		c.repo.Git(t, "merge", "--ff-only", c.repo.Git(t, "branch", "--list", "--format=%(refname:short)", "gitonly/*"))
		c.Notice(t)
		c.afterwards(t, "close", "is closed")
		c.Sync(t)
		c.wantLive(t, "deployment/checkout", "{.spec.replicas}", "10")
		c.wantNoConfigMap(t)
	})
}

// argo-cd 9570
func TestRunbookBadRelease(t *testing.T) {
	t.Parallel()
	forEachChild(t, runbookLineages, func(t *testing.T, c *child) {
		c.releaseBadly(t)
		spec := c.ownerField(t, "{.spec}")
		c.getRightsFor(t, c.runbook(t, "Bad release")[0])
		output := c.work(t, "Bad release")
		c.wantGoodRelease(t)
		c.provoke(t)
		c.wantGoodRelease(t)
		c.afterwards(t, "status", "Paused", "Succeeded", "git revert")

		revert := regexp.MustCompile(`(?m)^ +git (revert .*)$`).FindStringSubmatch(output)
		c.repo.Git(t, strings.Fields(revert[1])...)
		c.afterwards(t, "close", "no longer pauses")
		c.rollOut(t)
		c.wantGoodRelease(t)
		if now := c.ownerField(t, "{.spec}"); now != spec {
			t.Errorf("the owner's spec was\n%s\nand is now\n%s", spec, now)
		}
	})
}

func TestRunbookBadConfig(t *testing.T) {
	t.Parallel()
	forEachChild(t, runbookLineages, func(t *testing.T, c *child) {
		c.work(t, "Bad config")
		c.wantRestarted(t)
		c.insist(t)
		c.wantLive(t, "configmap/checkout", "{.data.timeout}", "30s")

		c.afterwards(t, "revert", "data.timeout")
		c.wantLive(t, "configmap/checkout", "{.data.timeout}", "5s")
		c.afterwards(t, "close", "reverts nothing")
	})
}

// argo-cd 4808, 7975
func TestRunbookHarmfulObject(t *testing.T) {
	t.Parallel()
	forEachChild(t, runbookLineages, func(t *testing.T, c *child) {
		c.getRightsFor(t, c.runbook(t, "Harmful object")[0])
		if output := c.work(t, "Harmful object"); strings.Contains(output, "not held") {
			t.Error("the responder was told that the deletion is not held")
		}
		c.provoke(t)
		c.wantLive(t, "cronjob/report", namePath, "")
		c.afterwards(t, "status", "Paused", "held        deleted")

		c.afterwards(t, "close", "WILL UNDO", "CronJob")
		c.waitForLive(t, "cronjob/report", namePath, "report")
	})
}

func TestRunbookLeakedCredential(t *testing.T) {
	t.Parallel()
	const key, encoded = "example-value-two", "ZXhhbXBsZS12YWx1ZS10d28="
	forEachChild(t, runbookLineages, func(t *testing.T, c *child) {
		// Commands run in the cluster's folder, which the subtests share.
		cluster.Must(t, os.Rename(c.WriteFile(t, "key-*", []byte(key)), filepath.Join(c.Dir, "api-key")))
		c.work(t, "Leaked credential")
		c.wantRestarted(t)
		c.insist(t)
		c.wantLive(t, "secret/checkout", "{.data.api-key}", encoded)

		shown := c.afterwards(t, "status", "api-key") + c.run(t, "kubectl get breakglasses --output=yaml")
		if strings.Contains(shown, key) || strings.Contains(shown, encoded) {
			t.Error("the new key is on record")
		}
	})
}

func TestRunbookGitIsDown(t *testing.T) {
	t.Parallel()
	const hotfix = "registry.example.com/checkout:2.8.2"
	forEachChild(t, runbookLineages, func(t *testing.T, c *child) {
		bringBack := c.git.TakeDown(c.name)
		c.work(t, "Git is down")
		c.wantLive(t, "deployment/checkout", imagePath, hotfix)
		c.afterwards(t, "status", "all of namespace "+c.name, "2.8.2")

		bringBack()
		c.rollOut(t)
		c.insist(t)
		c.wantLive(t, "deployment/checkout", imagePath, hotfix)
	})
}
