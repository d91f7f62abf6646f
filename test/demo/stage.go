package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"gitonly.dev/gitonly/test/argocd"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

const namespace = "shop"

// stage is a cluster with a shop that has drifted. The responder and the reviewer come with the guard.
type stage struct {
	t   cluster.T
	out io.Writer

	cluster                        *cluster.Cluster
	engine                         engine
	manifests                      standin.Manifests
	developer, responder, reviewer *cluster.User
}

func newStage(t cluster.T, out io.Writer) *stage {
	s := &stage{t: t, out: out, manifests: standin.Shop(t, namespace)}
	s.heading("Setting up")
	cluster.PluginBinary(t)
	s.say("Starting a real etcd and kube-apiserver on loopback.")
	s.cluster = cluster.Start(t, cluster.Options{Controllers: true})

	standin.InstallCRDs(t, s.cluster, "argoproj.io")

	if missing := argocd.Missing(); missing == nil {
		s.say("Starting real Argo CD and a Git server, and deploying a small shop with self-heal on.")
		s.engine = deployWithArgoCD(t, s.cluster, s.manifests)
	} else {
		if cluster.InCI() {
			t.Fatalf("%v", missing)
		}
		s.say("Note: %v", missing)
		s.say("So this program stands in for Argo CD, and deploys a small shop: it writes as Argo CD does, under its account.")
		s.engine = standIn{standin.Install(t, s.cluster).Deploy(t, standin.ArgoCDClientSide, namespace, s.manifests)}
	}

	s.developer = s.cluster.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor).In(t, namespace)
	s.say("Making the hand edits that any cluster collects over the years.")
	s.developer.Shell(t, oldDrift).Must(t)
	return s
}

func (s *stage) installGuard() {
	t := s.t
	s.say("Installing charts/gitonly with Helm, and running its two replicas as plain processes.")
	s.cluster.InstallGuard(t, cluster.GuardOptions{})
	s.developer.Grant(t, cluster.Everywhere, cluster.Auditor)
	s.responder = s.cluster.User(t, "oncall@example.com").Grant(t, namespace, cluster.Editor, cluster.Responder).In(t, namespace)
	s.reviewer = s.cluster.User(t, "lead@example.com").Grant(t, cluster.Everywhere, cluster.Auditor, cluster.Reviewer).In(t, namespace)
	s.say("%s may edit anything. %s may also break glass, in the namespace %s.", s.developer.Name, s.responder.Name, namespace)
}

func (s *stage) push(manifests standin.Manifests) {
	s.manifests = manifests
	s.engine.push(s.t, manifests)
}

func (s *stage) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *stage) heading(text string) { s.say("\n%s", s.bold("== "+text)) }

func (s *stage) bold(text string) string {
	if file, ok := s.out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" {
		return "\x1b[1m" + text + "\x1b[0m"
	}
	return text
}

// show runs a command line, and prints it as a terminal would.
func (s *stage) show(user *cluster.User, line string) cluster.Result {
	prompt, _, _ := strings.Cut(user.Name, "@")
	s.say("\n%s", s.bold(prompt+"$ "+line))
	result := user.Shell(s.t, line+" 2>&1")
	s.say("%s", strings.TrimRight(result.Stdout, "\n"))
	return result
}

// allowed shows a command that must succeed, and print each of parts.
func (s *stage) allowed(user *cluster.User, line string, parts ...string) (printed string) {
	result := s.show(user, line).Must(s.t)
	s.expect(result, parts...)
	return result.Stdout
}

// denied shows a command that the guard must refuse.
func (s *stage) denied(user *cluster.User, line string) {
	s.expect(s.show(user, line), "denied the request", "Change it in Git")
}

func (s *stage) expect(result cluster.Result, parts ...string) {
	words := strings.Join(strings.Fields(result.Stdout), " ")
	for _, part := range parts {
		if !strings.Contains(words, part) {
			s.t.Fatalf("The demo went wrong: that should have said %q.", part)
		}
	}
}
