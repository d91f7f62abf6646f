package main

import (
	"regexp"
	"strings"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// oldDrift is what the README's first steps find.
const oldDrift = `kubectl set env deploy/worker DEBUG=1 &&
	kubectl create cronjob cleanup --image=registry.example.com/cleanup:1 --schedule='0 4 1 1 *'`

// settleOldDrift runs only commands that the plugin has printed.
func (s *stage) settleOldDrift() {
	s.heading("With only the plugin, find what is outside Git")
	s.say("Argo CD shows the shop as Synced, and nothing of gitonly is installed in the cluster.")
	listed := s.allowed(s.developer, "kubectl gitonly drift", "env[DEBUG]", "CronJob shop/cleanup was made by hand", "2 findings")

	s.heading("Bring one finding to Git, and take the other out")
	if argo, isReal := s.engine.(realArgoCD); isReal {
		s.adopt(argo, strings.Replace(s.printed(listed, "kubectl gitonly adopt deployment/worker"), "WHY", "'The workers need it'", 1))
	} else {
		s.say("The stand-in has no Git server, so both are taken out.")
		s.allowed(s.developer, s.printed(listed, "kubectl gitonly discard deployment/worker")+" --yes", "Put back 1 field")
	}
	s.allowed(s.developer, s.printed(listed, "kubectl gitonly discard cronjob/cleanup")+" --yes", "Deleted 1 object")
	s.allowed(s.developer, "kubectl gitonly drift --exit-code", "No drift")
}

func (s *stage) adopt(argo realArgoCD, command string) {
	// No such forge exists, so the developer's git goes to the repository's folder.
	s.developer.Run(s.t, "git", "config", "--global", "url."+argo.Repo.Dir+".insteadOf", repoURL).Must(s.t)
	pushed := s.allowed(s.developer, command, "Edited "+manifestsFile, "Open a pull request")

	s.say("\nThe pull request is merged.")
	argo.Repo.Git(s.t, "merge", "--ff-only", regexp.MustCompile(`gitonly/worker-\w+`).FindString(pushed))
	s.manifests = standin.Parse(s.t, argo.Repo.Read(s.t, manifestsFile))
	s.allowed(s.developer, s.printed(pushed, "kubectl patch application"))
	cluster.Eventually(s.t, func() error {
		return s.developer.Shell(s.t, "kubectl apply view-last-applied deploy/worker | grep -q DEBUG").Err()
	})
}

// printed is the command in some output that starts with some words.
func (s *stage) printed(output, start string) string {
	_, rest, isThere := strings.Cut(output, start)
	if !isThere {
		s.t.Fatalf("The demo went wrong: that should have printed %q.", start)
	}
	rest, _, _ = strings.Cut(rest, "\n")
	return start + rest
}
