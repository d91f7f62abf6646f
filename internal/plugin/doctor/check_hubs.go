package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// longestUnreported is several of the link's reports on a spoke.
const longestUnreported = time.Minute

func (g *gatherer) listHubRecords(ctx context.Context) {
	g.failed(each(ctx, g.api, &v1alpha1.SpokeList{}, func(spoke *v1alpha1.Spoke) {
		if !spoke.Status.IsHub {
			g.spokes = append(g.spokes, *spoke)
		}
	}), "spokes."+v1alpha1.Group, partSpokes)
	if !g.guardAbsent() {
		g.signOfHub = g.live.SignOfHub(ctx)
	}
}

func (o object) isFromHub() bool { return o.management.IsUnseen || o.management.Hub != "" }

func hubs(_ context.Context, s *Snapshot) (findings []Finding) {
	for _, hub := range s.known.Hubs() {
		finding := Finding{
			Message: fmt.Sprintf("The hub %s manages this cluster with %s. It is linked, and writes as %s.", hub.Name, hub.Engine, hub.Identity),
			Fix:     Fix{Advice: "To check its apps, run doctor on the hub."},
		}
		if !(actor.User{Name: hub.Identity}).IsServiceAccount() && !strings.HasSuffix(hub.Identity, "*") {
			finding.Fix.Advice += " If a person has that identity too, their deletions pass as the hub's: give the hub one of its own."
		}
		findings = append(findings, finding)
	}
	var apps []string
	unrouted := s.known.UnroutedOwners()
	for _, o := range s.objects {
		if o.management.IsUnseen && !slices.Contains(unrouted, o.management.Owner) {
			apps = append(apps, o.management.Owner.String())
		}
	}
	const needsAnnotation = " So deleting a Namespace can need the annotation " + v1alpha1.AnnotationDisposable + "=true, since the guard may not list every kind."
	switch {
	case len(apps) > 0 || len(s.writersTakenForPeople()) > 0:
		identity, fix := s.likelyHub()
		message := "A hub may manage this cluster. " + identity
		if len(apps) > 0 {
			message = fmt.Sprintf("A hub manages this cluster: objects here have the marks of %s, which this cluster does not have. %s", some(slice.SortedSet(apps)), identity)
		}
		if s.signOfHub != "" {
			message += " " + s.signOfHub + needsAnnotation
			fix.Advice += " If no hub deploys here, set noUnlinkedHubs."
		} else if s.guard.Config.NoUnlinkedHubs {
			fix.Advice += " If a hub does deploy here, unset noUnlinkedHubs: it lets a Namespace be deleted with that hub's Secrets."
		}
		return append(findings, Finding{Fix: fix, Message: message})
	case s.signOfHub != "":
		return append(findings, Finding{
			Message: s.signOfHub + needsAnnotation, Fix: Fix{Advice: "If no such hub deploys here, say so in the values.", Values: values{"noUnlinkedHubs": true}.yaml()},
		})
	default:
		return findings
	}
}

func (s *Snapshot) writersTakenForPeople() []v1alpha1.HubWriter {
	return slice.Where(s.known.Roster().HubWriters, func(writer v1alpha1.HubWriter) bool {
		return s.directory.Identify(userNamed(writer.User), "", "").Kind == actor.Person
	})
}

// likelyHub goes by the writers on the Roster, and else by who passes as an engine and may write here.
func (s *Snapshot) likelyHub() (sentence string, fix Fix) {
	const link = "Set link.enabled in the hub's release, or pause, rollback and patch need --owner-context."
	var denied, limited, passing []string
	for _, writer := range s.writersTakenForPeople() {
		if writer.Namespace == "" {
			denied = append(denied, writer.User)
		} else {
			limited = append(limited, writer.User+" in namespace "+writer.Namespace)
		}
	}
	if denied = slice.SortedSet(denied); len(denied) > 0 {
		suggested := values{}
		for _, user := range denied {
			suggested.add("identities.engines", s.guard.Config.Identities.Engines, user)
		}
		return "It seems to write as " + some(denied) + ", whom the guard takes for a person.", Fix{Advice: "If that is the hub, add it to the values. " + link, Values: suggested.yaml()}
	}
	// Any tenant can write like an engine, so these get no value to paste.
	if len(limited) > 0 {
		return "It may write as " + some(limited) + ", whom the guard takes for a person.", Fix{Advice: "If that is a hub and no tenant, add it to identities.engines. " + link}
	}
	for _, user := range s.mayScaleOrDelete {
		isLocal := slices.ContainsFunc(s.workloads, func(w workload) bool { return w.account == user })
		if !isLocal && s.directory.Identify(userNamed(user), "", "").Kind == actor.Engine {
			passing = append(passing, user)
		}
	}
	if passing = slice.SortedSet(append(passing, s.guard.Config.Identities.Engines...)); len(passing) > 0 {
		return "It seems to write as " + some(passing) + ".", Fix{Advice: link}
	}
	return "Nothing shows yet as whom it writes.", Fix{Advice: "In warn mode, its next sync shows that, and is not denied. " + link}
}

func linkDown(_ context.Context, s *Snapshot) (findings []Finding) {
	for _, hub := range slice.Without(s.known.Hubs(), s.known.IsCurrent) {
		findings = append(findings, Finding{
			Message: fmt.Sprintf("The link of the hub %s %s. That hub takes no new pause and confirms no fix as in Git, and deleting a Namespace needs an annotation.", hub.Name, s.known.Silence(hub)),
			Fix:     Fix{Advice: "Run doctor on that hub. If it has been rebuilt, or no longer manages this cluster:", Command: kubectl("", "delete", "hubs."+v1alpha1.Group, hub.ID)},
		})
	}
	var lost []string
	for _, owner := range s.known.UnroutedOwners() {
		lost = append(lost, owner.String())
	}
	if len(lost) > 0 {
		findings = append(findings, Finding{
			Message: fmt.Sprintf("A hub's link cannot tell where these deploy, so their objects here are guarded as if there were no link: %s.", some(slice.SortedSet(lost))),
			Fix:     Fix{Advice: "Run doctor on the hub. Their destination matches no cluster there, or several."},
		})
	}
	return findings
}

func (s *Snapshot) ago(at *metav1.Time) string {
	if at == nil {
		return "never"
	}
	return timetext.Roughly(s.now.Sub(at.Time).Round(time.Second)) + " ago"
}

func spokes(_ context.Context, s *Snapshot) (findings []Finding) {
	for i := range s.spokes {
		status := &s.spokes[i].Status
		guard := fmt.Sprintf("has the guard %s, in %s mode", cmp.Or(status.GuardVersion, "of an unknown version"), cmp.Or(status.Mode, "an unknown"))
		if status.NoGuard {
			guard = "has no guard"
		}
		findings = append(findings, Finding{
			Message: fmt.Sprintf("The spoke %s, with %s, %s. Last contact: %s.", status.Name, plain.Count(status.Owners, "app"), guard, s.ago(status.LastContact)),
			Fix:     Fix{Advice: "To check it, run doctor there."},
		})
	}
	// An owner may know its own cluster by a name or an ARN. Its objects are then here.
	away := slice.Where(s.owners, func(o owner) bool {
		return o.kind.DestinationOf(o.Object) != gitops.Destination{} && !slices.ContainsFunc(s.objects, func(here object) bool { return engines.KeyOf(here.management.Owner) == catalog.KeyOf(o.ref) })
	})
	if len(s.spokes) == 0 && len(away) > 0 {
		findings = append(findings, Finding{
			Message: fmt.Sprintf("This may be a hub: %s deploys to %s. No link reports on any spoke.", away[0].ref, away[0].kind.DestinationOf(away[0].Object)),
			Fix:     Fix{Advice: "Install the chart on each spoke. The link then reads the engine's credentials for them, and mirrors their apps.", Values: values{"link.enabled": true}.yaml()},
		})
	} else if lost := s.withNoSpoke(away); len(lost) > 0 {
		findings = append(findings, Finding{
			Message: fmt.Sprintf("The link mirrors %s nowhere. One is %s: it deploys to %s, which matches no spoke, or several.",
				plain.Count(len(lost), "app"), lost[0].ref, lost[0].kind.DestinationOf(lost[0].Object)),
			Fix: Fix{Advice: "Unless that is this cluster, mend the app's destination, or the cluster's Secret."},
		})
	}
	return findings
}

// withNoSpoke are the owners whose destination is none of the link's spokes.
func (s *Snapshot) withNoSpoke(owners []owner) []owner {
	clusters, linked := gitops.Clusters{}, map[v1alpha1.SpokeSpec]bool{}
	for i := range s.spokes {
		spoke := &s.spokes[i]
		clusters.Add(spoke.Spec, spoke.Status.Name, spoke.Status.Server)
		linked[spoke.Spec] = true
	}
	return slice.Without(owners, func(o owner) bool { return linked[clusters.SecretFor(o.kind.DestinationOf(o.Object))] })
}

func spokeUnguarded(_ context.Context, s *Snapshot) (findings []Finding) {
	for i := range s.spokes {
		status := &s.spokes[i].Status
		add := func(advice, format string, args ...any) {
			findings = append(findings, Finding{Message: "The spoke " + status.Name + " " + fmt.Sprintf(format, args...), Fix: Fix{Advice: advice}})
		}
		switch {
		case status.ReportedAt == nil || s.now.Sub(status.ReportedAt.Time) > longestUnreported:
			add("Find out why the link does not run. If it is off for good, delete its Spoke records.", "was last reported on %s.", s.ago(status.ReportedAt))
		case status.NoGuard:
			add("Install gitonly's chart there. It needs no values.", "has no guard, so hand edits there go through.")
		case status.Problem != "":
			add("Mend that. The link goes on trying.", "is not linked: %s.", status.Problem)
		case status.GuardSeen == nil || status.ReportedAt.Sub(status.GuardSeen.Time) > longestUnreported:
			add("Run doctor there.", "has a guard that last reported %s.", s.ago(status.GuardSeen))
		case status.Mode != string(config.ModeEnforce):
			add("Run doctor there, and enforce once it names nobody who must keep writing.", "is in %s mode, so hand edits there go through.", status.Mode)
		}
	}
	return findings
}
