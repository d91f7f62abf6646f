package engines

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gitonly.dev/gitonly/internal/plugin/discard"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const noSelfHeal = "spec: {syncPolicy: {automated: {selfHeal: false}}}"

// harmless are hand edits and creations that are no drift.
const harmless = `kubectl rollout restart deploy/checkout && kubectl create job once --from=cronjob/report &&
	kubectl create configmap notes --from-literal=a=b && kubectl annotate configmap/notes gitonly.dev/unmanaged='the team writes these'`

// driftedShop is a shop, as someone sees it who has the plugin and may edit anything.
type driftedShop struct {
	*shop
	t    *testing.T
	user *cluster.User
	// asInGit is what describeAll said before anything drifted.
	asInGit string
}

func newDriftedShop(t *testing.T, s *shop) *driftedShop {
	t.Helper()
	s.repo.Git(t, "config", "http.receivepack", "true")
	d := &driftedShop{shop: s, t: t, user: s.developer.In(t, s.name)}
	d.user.Shell(t, harmless).Must(t)
	d.asInGit = d.describeAll()
	return d
}

// describeAll has all that the shop's objects say, but for what Kubernetes and the engines keep for themselves.
func (d *driftedShop) describeAll() string {
	var objects standin.Manifests
	for _, ref := range []string{"deploy/checkout", "deploy/worker", "cronjob/report", "svc/checkout", "cm/checkout", "secret/checkout", "role/checkout:reader"} {
		objects = append(objects, standin.Parse(d.t, d.Admin.Kubectl(d.t, "-n", d.name, "get", ref, "-o", "yaml").Must(d.t).Stdout)...)
	}
	for _, object := range objects {
		object.Object["metadata"] = map[string]any{"name": object.GetName(), "labels": object.Object["metadata"].(map[string]any)["labels"]}
		delete(object.Object, "status")
	}
	// Flux takes a restart's stamp away.
	return regexp.MustCompile(`(?m)^ *annotations:\n.*restartedAt.*\n`).ReplaceAllString(objects.YAML(d.t), "")
}

// drift lists what concerns this shop, as other tests share the cluster.
func (d *driftedShop) drift() (list drift.List) {
	d.t.Helper()
	printed := d.user.Kubectl(d.t, "gitonly", "drift", "-A", "-o", "json").Must(d.t)
	if strings.Contains(printed.Stdout+printed.Stderr, "example-value-") {
		d.t.Errorf("a Secret's value was printed:\n%s", printed)
	}
	cluster.Must(d.t, json.Unmarshal([]byte(printed.Stdout), &list))
	list.Items = slices.DeleteFunc(list.Items, func(finding drift.Finding) bool {
		isOwn := finding.Object.Namespace == d.name || finding.Object.Name == d.name || finding.Object.Name == d.name+"-leaver"
		return !isOwn
	})
	return list
}

// paste runs the command that a finding offers for an action.
func (d *driftedShop) paste(finding drift.Finding, action drift.Action, more string) cluster.Result {
	d.t.Helper()
	i := slices.IndexFunc(finding.Commands, func(command drift.Command) bool { return command.Action == action })
	if i < 0 {
		d.t.Fatalf("no command to %s this: %s", action, finding.Summary())
	}
	return d.user.Shell(d.t, finding.Commands[i].Command+more)
}

// discardAll pastes each command to discard, and any that those print, until the list is empty.
func (d *driftedShop) discardAll() {
	d.t.Helper()
	for round := 1; ; round++ {
		items := d.drift().Items
		if len(items) == 0 {
			return
		} else if round > 3 {
			d.t.Fatal(d.user.Kubectl(d.t, "gitonly", "drift"))
		}
		var advice []string
		for _, finding := range items {
			var result discard.Result
			printed := d.paste(finding, drift.Discard, " --yes -o json")
			if err := json.Unmarshal([]byte(printed.Stdout), &result); err != nil && !strings.Contains(printed.Stderr, "has no drift") {
				d.t.Fatal(printed)
			}
			for _, failure := range result.NotDiscarded {
				d.t.Logf("round %d: %s %s: %s", round, failure.Object, failure.Path, failure.Reason)
				if _, command, isAdvice := strings.Cut(failure.Reason, ":  kubectl "); isAdvice {
					advice = append(advice, "kubectl "+command)
				}
			}
		}
		for _, command := range slices.Compact(advice) {
			d.user.Shell(d.t, command).Must(d.t)
		}
		if len(advice) > 0 {
			time.Sleep(3 * time.Second)
			d.Notice(d.t)
		}
	}
}

// adopt pastes the command to adopt a finding, merges its branch, and pastes what it says to run after that.
func (d *driftedShop) adopt(object string) {
	d.t.Helper()
	items := d.drift().Items
	i := slices.IndexFunc(items, func(finding drift.Finding) bool { return finding.Object.TypeAndName() == object })
	if i < 0 {
		d.t.Fatalf("%s is not listed", object)
	}
	var result struct {
		Commits []struct{ Branch string }
		Syncs   []drift.Sync
	}
	printed := d.paste(items[i], drift.Adopt, " -o json").Must(d.t)
	if cluster.Must(d.t, json.Unmarshal([]byte(printed.Stdout), &result)); len(result.Commits) != 1 {
		d.t.Fatal(printed)
	}
	d.repo.Git(d.t, "merge", "--ff-only", result.Commits[0].Branch)
	d.Notice(d.t)
	for _, sync := range result.Syncs {
		d.user.Shell(d.t, sync.Command).Must(d.t)
	}
	cluster.Eventually(d.t, func() error {
		for _, finding := range d.drift().Items {
			if finding.Object.TypeAndName() == object {
				return fmt.Errorf("after the merge: %+v", finding)
			}
		}
		return nil
	})
}

func (d *driftedShop) wantAsInGit() {
	d.t.Helper()
	if difference := cmp.Diff(d.asInGit, d.describeAll()); difference != "" {
		d.t.Errorf("the shop is not as it was:\n%s", difference)
	}
}

// wantFindings takes each as TYPE/NAME, and then its fields or else its type.
func (d *driftedShop) wantFindings(want ...string) []drift.Finding {
	d.t.Helper()
	items := d.drift().Items
	var got []string
	for _, finding := range items {
		words := []string{finding.Object.TypeAndName()}
		for _, field := range finding.Fields {
			words = append(words, strings.TrimPrefix(field.Path, "spec.template.spec.containers[app]."))
		}
		if len(finding.Fields) == 0 {
			words = append(words, string(finding.Type))
		}
		got = append(got, strings.Join(words, " "))
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("drift lists %q, want %q", got, want)
	}
	return items
}
