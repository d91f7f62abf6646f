package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// writer sums up the would-be denials of one user.
type writer struct {
	name    string
	writes  int64
	objects []string
	// What the user's field managers suggest. A client chooses its own, so they prove nothing.
	likeEngine, likeProgram bool
	viaUI                   bool
}

// writers leaves out those whom the settings have since let pass. The busiest comes first.
func (s *Snapshot) writers() []*writer {
	byName := map[string]*writer{}
	for i := range s.wouldDeny {
		decision, seen := &s.wouldDeny[i].Spec, s.wouldDeny[i].Status
		stillJudged := s.directory.Identify(userNamed(decision.User), decision.FieldManager, "").Kind == actor.Person
		if !stillJudged || s.now.Sub(seen.LastSeen.Time) > s.Since {
			continue
		}
		w := cmp.Or(byName[decision.User], &writer{name: decision.User})
		byName[w.name] = w
		w.writes += seen.Count
		w.objects = append(w.objects, decision.Object.String())
		w.viaUI = w.viaUI || decision.ViaUI
		w.likeEngine = w.likeEngine || engines.Role(decision.FieldManager).WritesGit()
		w.likeProgram = w.likeProgram || strings.HasPrefix(w.name, "system:serviceaccount:") ||
			decision.FieldManager != "" && !fields.IsHandTool(decision.FieldManager)
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *writer) int { return cmp.Or(cmp.Compare(b.writes, a.writes), cmp.Compare(a.name, b.name)) })
}

// wouldDeny suggests each identity on its own, because each exempts someone from the guard.
func wouldDeny(_ context.Context, s *Snapshot) []Finding {
	identities := s.guard.Config.Identities
	var findings []Finding
	for _, w := range s.writers() {
		fix := Fix{
			Advice:  "Make such changes in Git, or under break-glass. To see them:",
			Command: kubectl("", "gitonly", "audit", "-A", "--verdict=would-deny", "--since="+timetext.FormatDuration(s.Since), "--user="+w.name),
		}
		suggested := values{}
		switch isPattern := strings.Contains(w.name, "*") || strings.HasPrefix(w.name, "group:"); {
		case w.viaUI || isPattern:
		case w.likeEngine:
			suggested.add("identities.engines", identities.Engines, actor.EverySession(w.name))
			fix = Fix{Advice: "It writes as a GitOps engine does. If it is one, add it to the values.", Values: suggested.yaml()}
		case w.likeProgram:
			suggested.add("identities.controllers", identities.Controllers, w.name)
			fix = Fix{Advice: "If this is automation that must keep writing, add it to the values. If it acts for people, have it commit to Git.", Values: suggested.yaml()}
		}
		slices.Sort(w.objects)
		findings = append(findings, Finding{Fix: fix, Message: fmt.Sprintf("%s would have been denied %s, to %s.",
			w.name, plain.Count(w.writes, "write"), some(slices.Compact(w.objects)))})
	}
	return findings
}

// userNamed gives a ServiceAccount its groups. Anyone else's are not known.
func userNamed(name string) actor.User {
	user := actor.User{Name: name}
	if account, ok := strings.CutPrefix(name, "system:serviceaccount:"); ok {
		namespace, _, _ := strings.Cut(account, ":")
		user.Groups = []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + namespace}
	}
	return user
}
