package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

const respectIgnored = "RespectIgnoreDifferences=true"

func (s *Snapshot) applications() []owner {
	return slice.Where(s.owners, func(o owner) bool { return o.ref.Kind == kindApplication })
}

func (o owner) syncOptions() []string { return o.Get("spec", "syncPolicy", "syncOptions").Texts() }

// automated is an Application's auto-sync policy, or nil if that is off.
func (o owner) automated() *jsonview.Value {
	if policy := o.Get("spec", "syncPolicy", "automated"); policy.Get("enabled").Raw() != "false" {
		return policy
	}
	return nil
}

func ignoreNotRespected(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, app := range s.applications() {
		if len(app.Get("spec", "ignoreDifferences").Members()) == 0 || slices.Contains(app.syncOptions(), respectIgnored) {
			continue
		}
		options, _ := json.Marshal(append(app.syncOptions(), respectIgnored)) // Texts always encode.
		findings = append(findings, about(app.ref,
			app.change("Add "+respectIgnored+" to spec.syncPolicy.syncOptions", fmt.Sprintf(`{"spec":{"syncPolicy":{"syncOptions":%s}}}`, options)),
			"has ignoreDifferences without %s. The guard lets people change those fields, and the next sync overwrites them.", respectIgnored))
	}
	return findings
}

func noSelfHeal(_ context.Context, s *Snapshot) []Finding {
	const harm = "Drift, and a fix whose window has ended, stay until an unrelated commit undoes them."
	var findings []Finding
	for _, o := range s.owners {
		switch {
		case o.ref.Kind == kindApplication && o.automated() != nil && !o.automated().Get("selfHeal").IsTrue():
			findings = append(findings, about(o.ref,
				o.change("Bring any drift that must stay to Git, then set spec.syncPolicy.automated.selfHeal", `{"spec":{"syncPolicy":{"automated":{"selfHeal":true}}}}`),
				"syncs automatically, but does not self-heal. %s", harm))
		case o.ref.Kind == kindHelmRelease && o.Get("spec", "driftDetection", "mode").Text() != "enabled":
			findings = append(findings, about(o.ref,
				o.change("Bring any drift that must stay to Git, then enable spec.driftDetection", `{"spec":{"driftDetection":{"mode":"enabled"}}}`),
				"does not correct drift. %s", harm))
		}
	}
	return findings
}

func outOfSync(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, o := range s.owners {
		since, state := s.behindSince(o)
		if state == "" || s.now.Sub(since) <= s.OutOfSyncFor {
			continue
		}
		findings = append(findings, about(o.ref, Fix{
			Advice:  "Bring what must stay to Git, then sync. Until then, any commit may undo it. To see what is wrong:",
			Command: kubectl(o.ref.Namespace, "describe", windows.TypeAndName(o.ref)),
		}, "%s", state))
	}
	return findings
}

// behindSince has an empty state for an owner that is up to date.
func (s *Snapshot) behindSince(o owner) (since time.Time, state string) {
	length := func() string { return timetext.FormatDuration(s.now.Sub(since).Round(time.Minute)) }
	if o.ref.Kind != kindApplication {
		for condition := range o.Get("status", "conditions").Items() {
			if condition.Get("type").Text() == "Ready" && condition.Get("status").Text() == "False" {
				since = timeOf(condition.Get("lastTransitionTime"))
				// Its message may quote a Secret's manifest, so only the reason is shown.
				return since, fmt.Sprintf("has not been Ready for %s (%s).", length(), plain.Shorten(condition.Get("reason").Text(), 80))
			}
		}
		return since, ""
	}

	if o.Get("status", "sync", "status").Text() != "OutOfSync" {
		return since, ""
	}
	var differing []string
	for resource := range o.Get("status", "resources").Items() {
		if resource.Get("status").Text() == "OutOfSync" {
			differing = append(differing, resource.Get("kind").Text()+" "+resource.Get("name").Text())
		}
	}
	what := cmp.Or(some(differing), "no object is named")
	if since = s.leftSyncAt[string(o.ref.UID)]; since.IsZero() {
		return timeOf(o.Get("metadata", "creationTimestamp")), fmt.Sprintf("has been OutOfSync for longer than its Events go back: %s.", what)
	}
	return since, fmt.Sprintf("has been OutOfSync for %s: %s.", length(), what)
}

func timeOf(value *jsonview.Value) time.Time {
	moment, _ := time.Parse(time.RFC3339, value.Text())
	return moment
}
