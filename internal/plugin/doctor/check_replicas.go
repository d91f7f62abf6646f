package doctor

import (
	"context"
	"fmt"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/plugin/explain"
)

func replicasUnderHPA(ctx context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, o := range s.objects {
		if o.autoscaler == "" {
			continue
		}
		declared := s.inspect(o).InGit(o.replicas)
		if declared == explain.No || s.leavesReplicasAlone(ctx, o) {
			continue
		}
		has := "has"
		if declared == explain.Assumed {
			has = "seems to have"
		}
		findings = append(findings, about(o.Ref, Fix{Advice: fmt.Sprintf(
			"Remove %s %s. That sync may reset the count until the autoscaler acts, so choose a quiet hour.", o.replicas, inGit(o.management))},
			"%s %s in Git, and HorizontalPodAutoscaler %s sets it too. Each sync undoes the autoscaler's work.", has, o.replicas, o.autoscaler))
	}
	return findings
}

// leavesReplicasAlone asks the engine's rules only: the guard's own do not restrain a sync.
func (s *Snapshot) leavesReplicasAlone(ctx context.Context, o object) bool {
	if app := s.ownerOf(o); app != nil && app.kind.Checks.OverwritesIgnored(app.Object) {
		return false
	}
	scaled, change := explain.Edit(o.Old, o.replicas)
	return ignore.Match(ctx, o.management.Ignore, ignore.Write{
		Old: o.Old, New: scaled, Changes: []fields.Change{change}, Manager: "kube-controller-manager", TrustManager: true,
	}).Origins[0] != ""
}
