package doctor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// These checks put to each owner the questions of its kind's gitops.Checks.

// flaws is the check that reports the owners' flaws with its id.
func flaws(id string) check {
	return check{id: id, severity: Warning, uses: []part{partOwners}, ofOwners: true, find: func(_ context.Context, s *Snapshot) (findings []Finding) {
		for _, o := range s.checkedOwners() {
			for _, flaw := range o.kind.Checks.Flaws(o.Object) {
				if flaw.Check == id {
					findings = append(findings, about(o.ref, o.change(flaw.Advice, flaw.Patch), "%s", flaw.Message))
				}
			}
		}
		return findings
	}}
}

func (s *Snapshot) checkedOwners() []owner {
	return slice.Where(s.owners, func(o owner) bool { return o.kind.Checks != nil })
}

func outOfSync(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, o := range s.checkedOwners() {
		lag := o.kind.Checks.Lag(o.Object)
		since := cmp.Or(lag.Since, s.leftSyncAt[string(o.ref.UID)])
		length := timetext.FormatDuration(s.now.Sub(since).Round(time.Minute))
		if since.IsZero() {
			since = o.CreatedAt()
			length = "longer than its Events go back"
		}
		if lag.State != "" && s.now.Sub(since) > s.OutOfSyncFor {
			findings = append(findings, about(o.ref, Fix{
				Advice:  "Bring what must stay to Git, then sync. Until then, any commit may undo it. To see what is wrong:",
				Command: kubectl(o.ref.Namespace, "describe", o.ref.TypeAndName()),
			}, "%s for %s%s.", lag.State, length, lag.Detail))
		}
	}
	return findings
}

func pruneVolumeClaim(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, claim := range slice.Where(s.objects, object.isVolumeClaim) {
		o := s.ownerOf(claim)
		if o == nil {
			continue
		}
		if annotation := o.kind.Checks.MissingProtection(o.Object, claim.Old); annotation != "" {
			findings = append(findings, about(claim.Ref, Fix{Advice: fmt.Sprintf("Annotate it with %q, %s.", annotation, inGit(claim.management))},
				"is deleted, perhaps with its data, if a commit renames or drops it: %s prunes.", claim.management.Owner))
		}
	}
	return findings
}
