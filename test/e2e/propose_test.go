package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/standin"
)

// gitCheckout is a clean checkout of the shop's repository.
func (i *incident) gitCheckout(files map[string]string) string {
	i.t.Helper()
	dir := i.clone(files)
	i.run("cd " + dir + " && git init -q && git config user.name Oncall && git config user.email oncall@example.com && " +
		"git remote add origin " + i.RepoURL + " && git add . && git commit -qm Start")
	return dir
}

func (i *incident) isClean(dir string) {
	i.t.Helper()
	if status := i.run("git -C " + dir + " status --short"); status != "" {
		i.t.Fatalf("the checkout has changed:\n%s", status)
	}
}

func TestObjectsThatWereCreatedOrDeletedDuringAWindowAreCommitted(t *testing.T) {
	i := underOneEngine(t, "CronJob/report")
	i.run("kubectl create configmap earlier --from-literal=a=b && sleep 1")
	i.run("kubectl gitonly break-glass --whole-namespace --reason 'INC-42 --amend $(date)'")
	for _, command := range []string{
		"create configmap flags --from-literal=fast=1", "create configmap scratch --from-literal=a=b", "create secret generic key --from-literal=token=hunter2",
		"create job once --image=never-pulled", "expose deployment/checkout --name=canary --port=80", "delete cronjob/report",
		"create serviceaccount reader", "create serviceaccount unused", "set serviceaccount deployment/checkout reader",
		"set env deployment/checkout --from=configmap/flags", "set env deployment/checkout --from=secret/key",
	} {
		i.run("kubectl " + command)
	}
	dir := i.gitCheckout(map[string]string{"prod/shop.yaml": i.Manifests().YAML(t), "prod/kustomization.yaml": "resources:\n- shop.yaml\n"})
	commit := "kubectl gitonly patch --without configmap/scratch --commit --write " + dir

	hook := filepath.Join(dir, ".git/hooks/pre-commit")
	i.run("mkdir -p " + filepath.Dir(hook) + ` && printf '#!/bin/sh\necho the linter objects; exit 1\n' > ` + hook + " && chmod +x " + hook)
	i.fails(commit, "the linter objects")
	i.isClean(dir)
	i.run("rm " + hook)

	i.run(commit, "Left out Secret", "Left out Job", "refers to Secret "+i.Namespace+"/key, which is not in Git", "Committed")
	i.isClean(dir)
	shown := i.run("git -C "+dir+" show", "Reason: INC-42 --amend $(date)", "Fixed-by: "+i.responder.Name, "Break-glass-window: ", "-kind: CronJob")
	for _, text := range []string{"hunter2", "aHVudGVyMg", "scratch", "earlier", "clusterIP", "resourceVersion", "tracking-id"} {
		if strings.Contains(strings.Join(addedLines(shown), ""), text) {
			t.Errorf("%s was written to Git", text)
		}
	}
	if got, want := i.read(dir, "prod/kustomization.yaml"), "resources:\n- shop.yaml\n- flags-configmap.yaml\n- canary-service.yaml\n- reader-serviceaccount.yaml\n"; got != want {
		t.Errorf("the kustomization is\n%s\nwant\n%s", got, want)
	}
	i.run(commit, "has these changes already")
}

func addedLines(diff string) []string {
	var added []string
	for line := range strings.Lines(diff) {
		if strings.HasPrefix(line, "+") {
			added = append(added, line)
		}
	}
	return added
}

func TestTheDryRunOfAnyKubectlCommandCanBeProposed(t *testing.T) {
	i := underOneEngine(t, "ConfigMap/checkout", "Secret/checkout")
	i = i.as(i.developer)
	original := standin.ShopYAML(i.Name)
	const dryRun = " --dry-run=server -o yaml"
	for command, want := range map[string]string{
		`patch deployment/checkout -p '{"spec":{"replicas":10}}'` + dryRun:                                                                             "replicas: 10",
		"set image deployment/checkout app=checkout:3 --dry-run=server -ojson":                                                                         "checkout:3",
		"set env deployment/checkout DEBUG=1" + dryRun:                                                                                                 "name: DEBUG",
		"label deployment/checkout configmap/checkout tier=gold" + dryRun:                                                                              "tier: gold",
		"create configmap flags --from-literal=fast=yes" + dryRun:                                                                                      `fast: "yes"`,
		"create configmap checkout --from-literal=currency=USD --dry-run=client -o yaml | kubectl apply --server-side --force-conflicts -f -" + dryRun: "USD",
	} {
		dir := i.gitCheckout(map[string]string{"prod/shop.yaml": original})
		i.run("kubectl " + command + " | kubectl gitonly propose -f - --reason Why --commit --write " + dir)
		added := addedLines(i.run("git -C "+dir+" show", "Proposed-by: "+i.responder.Name))
		if !strings.Contains(strings.Join(added, ""), want) || len(added) > 8 {
			t.Errorf("%s added %q, want %q and little else", command, added, want)
		}
	}
	i.checkoutHas(checkoutAsInGit)

	dir := i.gitCheckout(map[string]string{"prod/shop.yaml": original})
	propose := " | kubectl gitonly propose -f - --write " + dir
	for command, reason := range map[string]string{
		"kubectl get deployment/checkout -o yaml" + propose: "kubectl patch deployment/checkout",
		"true" + propose: "it has no object",
		"kubectl scale deployment/checkout --replicas=4 --dry-run=server" + propose:                     "--dry-run=server -o yaml",
		"kubectl create configmap checkout --dry-run=client -o yaml" + propose:                          "it exists already",
		"kubectl get configmap/checkout -o yaml | sed 's/^  resourceVersion: \"/&1/'" + propose:         "it has changed in the cluster",
		`kubectl patch secret/checkout -p '{"stringData": {"api-key": "two"}}'` + dryRun + propose:      "never written to Git",
		"kubectl gitonly propose deployment/checkout --push":                                            "--reason",
		"EDITOR='sed -i.bak s/replicas:/replcas:/' kubectl gitonly propose deployment/checkout":         "spec.replcas",
		"EDITOR='sed -i.bak /replicas:/s/3/-3/' kubectl gitonly propose deploy/checkout --write " + dir: "Your edit is kept",
	} {
		if printed := i.fails(command, reason); strings.Contains(printed, "dHdv") {
			t.Errorf("%s shows a Secret's value", command)
		}
	}
	i.isClean(dir)
}

func TestSomeoneWhoMayOnlyReadProposesInAnEditor(t *testing.T) {
	underEveryEngine(t, func(i *incident) {
		i = i.as(i.world.User(i.t, i.Name+"-reader@example.com").Grant(i.t, i.Namespace, "view").In(i.t, i.Namespace))
		original := standin.ShopYAML(i.Name)
		dir := i.gitCheckout(map[string]string{"prod/shop.yaml": original})
		i.run("EDITOR=true kubectl gitonly propose deployment/checkout --write "+dir, "Nothing to propose")
		i.run("KUBE_EDITOR='sed -i.bak /replicas:/s/3/7/' kubectl gitonly propose deployment/checkout --write " + dir)
		if got := i.read(dir, "prod/shop.yaml"); got != strings.Replace(original, "replicas: 3", "replicas: 7", 1) {
			i.t.Errorf("the file is\n%s", got)
		}
	})
}
