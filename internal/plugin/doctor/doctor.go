// Package doctor checks a cluster for what makes the guard, or GitOps itself, unsafe. Gather reads the
// cluster once, and each check is a function of that Snapshot.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Severity says how much a finding matters.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// Severities are in order, gravest first.
var Severities = []Severity{Error, Warning, Info}

// Status is how a check ended.
type Status string

// The statuses.
const (
	Passed Status = "passed"
	Found  Status = "found"
	// Incomplete could not see all that it needs. It may have findings all the same.
	Incomplete Status = "incomplete"
	// Skipped was left out by the user, or is about something that the cluster does not have.
	Skipped Status = "skipped"
)

// Report is what -o prints. Scripts rely on it: add fields, never change one.
type Report struct {
	Checks   []Outcome `json:"checks"`
	Findings []Finding `json:"findings"`
	// MayNotList are the resources that RBAC hid.
	MayNotList []string `json:"mayNotList"`
}

// Outcome is one check's.
type Outcome struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Status   Status   `json:"status"`
	Reason   string   `json:"reason,omitempty"`
}

// Finding is one thing to know of, and what to do about it.
type Finding struct {
	ID       string              `json:"id"`
	Severity Severity            `json:"severity"`
	Object   *v1alpha1.ObjectRef `json:"object,omitempty"`
	Message  string              `json:"message"`
	Fix      Fix                 `json:"fix"`
}

// Fix is advice, with a command to paste or values for the chart where those can do it.
type Fix struct {
	Advice  string `json:"advice"`
	Command string `json:"command,omitempty"`
	// Values is YAML. Its lists include the entries that are set today, since Helm replaces a list.
	Values string `json:"values,omitempty"`
}

type check struct {
	id       string
	severity Severity
	find     func(context.Context, *Snapshot) []Finding
	// With a gap in needs the check could be wrong, so it is not run. With one in uses it can only miss something.
	needs, uses []part
	// ofGuard checks are about an installed guard.
	ofGuard bool
	// ofOwners checks look at owners, which a spoke does not have.
	ofOwners bool
}

var checks = []check{
	{id: "guard-missing", severity: Error, find: guardMissing, needs: []part{partWebhooks}},
	{id: "guard-config", severity: Error, find: guardConfig, needs: []part{partConfigMap}, ofGuard: true},
	{id: "guard-crds", severity: Error, find: guardCRDs, needs: []part{partWebhooks, partRecordKinds}, ofGuard: true},
	{id: "guard-not-ready", severity: Error, find: guardNotReady, needs: []part{partWebhooks, partWorkloads}, ofGuard: true},
	{id: probeCheck, severity: Error, find: guardNotEnforcing, needs: []part{partProbe}, ofGuard: true},
	{id: "engine-identity", severity: Error, find: engineIdentity, needs: []part{partSettings}, uses: []part{partWorkloads}},
	{id: "flux-default-account", severity: Error, find: fluxDefaultAccount, needs: []part{partSettings}, uses: []part{partWorkloads}},
	{id: "tracking-label", severity: Error, find: trackingLabel, needs: []part{partSettings}, uses: []part{partArgoCDSettings, partWorkloads}},
	{id: "exempts-everyone", severity: Error, find: exemptsEveryone, needs: []part{partSettings}},

	{id: "orphaned-pause", severity: Error, find: orphanedPauses, needs: []part{partWindows}, uses: []part{partOwners, partSources, partWebhooks}},
	{id: "cluster-mode", severity: Warning, find: clusterMode, needs: []part{partSettings}, ofGuard: true},
	{id: "namespace-mode", severity: Warning, find: namespaceMode, needs: []part{partSettings, partNamespaces}},
	{id: "unmarked-objects", severity: Warning, find: unmarkedObjects, needs: []part{partSettings}, uses: []part{partOwners, partObjects}},
	{id: "unguarded-groups", severity: Warning, find: unguardedGroups, needs: []part{partWebhooks}, uses: []part{partOwners, partObjects}, ofGuard: true},
	{id: "would-deny", severity: Warning, find: wouldDeny, needs: []part{partSettings, partEntries}},
	{id: "people-in-pods", severity: Warning, find: peopleInPods, needs: []part{partSettings, partOwners}, uses: []part{partPods, partRBAC, partEntries}},
	{id: "no-responders", severity: Warning, find: noResponders, needs: []part{partRBAC}, ofGuard: true},
	{id: "everyone-responds", severity: Warning, find: everyoneResponds, uses: []part{partRBAC}},
	{id: "unsettled-window", severity: Warning, find: unsettledWindows, needs: []part{partWindows}},
	{id: "added-by-hand", severity: Warning, find: addedByHand, needs: []part{partOwners}, uses: []part{partObjects, partSettings, partArgoCDSettings}},
	{id: "switched-by-hand", severity: Warning, find: switchedByHand, needs: []part{partOwners}, uses: []part{partObjects, partSettings, partArgoCDSettings}},
	{id: "replicas-under-hpa", severity: Warning, find: replicasUnderHPA, needs: []part{partOwners}, uses: []part{partObjects, partAutoscalers}},
	flaws("ignore-not-respected"),
	flaws("no-self-heal"),
	{id: "out-of-sync", severity: Warning, find: outOfSync, needs: []part{partEvents}, uses: []part{partOwners}, ofOwners: true},
	flaws("prune-allow-empty"),
	{id: "prune-volume-claim", severity: Warning, find: pruneVolumeClaim, uses: []part{partOwners, partVolumeClaims}, ofOwners: true},
	{id: "tracking-collides-with-helm", severity: Warning, find: trackingCollidesWithHelm, uses: []part{partArgoCDSettings, partWorkloads}, ofOwners: true},
	{id: "link-down", severity: Warning, find: linkDown, needs: []part{partMirrors}, ofGuard: true},
	{id: "spoke-unguarded", severity: Warning, find: spokeUnguarded, needs: []part{partSpokes}, ofGuard: true},

	{id: "hub", severity: Info, find: hubs, needs: []part{partOwners, partMirrors}, uses: []part{partObjects, partRBAC}},
	{id: "spokes", severity: Info, find: spokes, needs: []part{partSpokes}, ofGuard: true},
	{id: "responders", severity: Info, find: responders, uses: []part{partRBAC}},
}

// IDs name the checks, gravest first.
func IDs() []string {
	ids := make([]string, len(checks))
	for i, c := range checks {
		ids[i] = c.id
	}
	return ids
}

// Examine runs the checks.
func Examine(ctx context.Context, s *Snapshot) *Report {
	report := &Report{Findings: []Finding{}, MayNotList: []string{}}
	for _, c := range checks {
		outcome := Outcome{ID: c.id, Severity: c.severity, Status: Skipped}
		switch {
		case slices.Contains(s.Skip, c.id):
			outcome.Reason = "left out with --skip"
		case c.ofGuard && s.guardAbsent():
			outcome.Reason = "the guard is not installed"
		case c.ofOwners && len(s.owners)+len(s.gaps[partOwners]) == 0 && slices.ContainsFunc(s.objects, object.isFromHub):
			outcome.Reason = "a hub manages this cluster, and has its apps: run doctor there"
		default:
			outcome.Status, outcome.Reason = report.run(ctx, c, s)
		}
		report.Checks = append(report.Checks, outcome)
	}
	slices.Sort(report.MayNotList)
	report.MayNotList = slices.Compact(report.MayNotList)
	return report
}

// AimFixes adds kubectl's connection flags to each command, so that a pasted one reaches the cluster that was examined.
func (r *Report) AimFixes(flags []string) {
	helmFlags := map[string]string{"--context": "--kube-context", "--as": "--kube-as-user"}
	for i := range r.Findings {
		if fix := &r.Findings[i].Fix; fix.Command != "" {
			for _, word := range flags {
				if strings.HasPrefix(fix.Command, "helm ") {
					word = cmp.Or(helmFlags[word], word)
				}
				fix.Command += " " + plain.ShellWord(word)
			}
		}
	}
}

func (r *Report) run(ctx context.Context, c check, s *Snapshot) (status Status, reason string) {
	status = Passed
	if !slices.ContainsFunc(c.needs, func(p part) bool { return len(s.gaps[p]) > 0 }) {
		for _, finding := range c.find(ctx, s) {
			finding.ID, finding.Severity, status = c.id, c.severity, Found
			r.Findings = append(r.Findings, finding)
		}
	}

	var reasons, hidden []string
	for _, p := range slices.Concat(c.needs, c.uses) {
		for _, missing := range s.gaps[p] {
			list := &reasons
			if missing.resource != "" {
				list = &hidden
			}
			if text := cmp.Or(missing.resource, missing.reason); !slices.Contains(*list, text) {
				*list = append(*list, text)
			}
		}
	}
	if r.MayNotList = append(r.MayNotList, hidden...); len(hidden) > 0 {
		reasons = append(reasons, "you may not list "+some(hidden))
	}
	if len(reasons) > 0 {
		status = Incomplete
	}
	return status, strings.Join(reasons, "; ")
}

// Fails reports whether a check of at least this severity found something, or could not tell.
func (r *Report) Fails(threshold Severity) bool {
	return slices.ContainsFunc(r.Checks, func(outcome Outcome) bool {
		return (outcome.Status == Found || outcome.Status == Incomplete) && slices.Index(Severities, outcome.Severity) <= slices.Index(Severities, threshold)
	})
}
