package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/test/cluster"
)

// stayUp tells how to reach the cluster from another terminal, and returns when the program is interrupted.
func (s *stage) stayUp(envFile string) {
	s.installGuard()
	kubeconfig := func(user *cluster.User) string { return plain.ShellWord(user.KubeconfigForOutside(s.t)) }
	developer, responder := kubeconfig(s.developer), kubeconfig(s.responder)
	exports := []string{
		fmt.Sprintf(`export PATH=%s:"$PATH"`, plain.ShellWord(s.cluster.BinDir())),
		fmt.Sprintf("export KUBECONFIG=%s   # %s", responder, s.responder.Name),
		fmt.Sprintf("export RESPONDER=%s   # the same", responder),
		fmt.Sprintf("export DEVELOPER=%s   # %s, who may not break glass", developer, s.developer.Name),
		fmt.Sprintf("export REVIEWER=%s   # %s, who may sign off", kubeconfig(s.reviewer), s.reviewer.Name),
		fmt.Sprintf("export ADMIN=%s   # a cluster admin", kubeconfig(s.cluster.Admin)),
	}
	argo, isReal := s.engine.(realArgoCD)
	if isReal {
		// The Git server is out of reach from another terminal, so git goes to the repository's folder instead.
		exports = append(exports,
			fmt.Sprintf("export SHOP_REPO=%s   # what Argo CD syncs", plain.ShellWord(argo.Repo.Dir)),
			`export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.$SHOP_REPO.insteadOf" GIT_CONFIG_VALUE_0=`+repoURL)
	}
	cluster.Must(s.t, os.MkdirAll(filepath.Dir(envFile), 0o750))
	cluster.Must(s.t, os.WriteFile(envFile, []byte(strings.Join(exports, "\n")+"\n"), 0o600))
	defer os.Remove(envFile)

	s.heading("The cluster is up. In another terminal:")
	s.say("\n  source %s\n  kubectl scale deploy/checkout --replicas=10\n", plain.ShellWord(envFile))
	s.say("docs/tutorial.md goes on from there. The file holds these lines:\n\n  %s\n", strings.Join(exports, "\n  "))
	if isReal {
		s.say("Argo CD syncs what you commit in $SHOP_REPO, with no push. Ctrl-C removes everything.")
		<-s.t.Context().Done()
		return
	}
	s.say("The stand-in for Argo CD heals the shop every two seconds. Ctrl-C removes everything.")
	s.healUntilInterrupted()
}

func (s *stage) healUntilInterrupted() {
	for {
		select {
		case <-s.t.Context().Done():
			return
		case <-time.After(2 * time.Second):
			// Whoever plays may well break the shop. Like Argo CD, say so and go on.
			if err := cluster.Try(s.t, s.engine.heal); err != nil && s.t.Context().Err() == nil {
				s.say("Self-heal failed: %v", err)
			}
		}
	}
}
