package breakglass

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/credential"
)

// Upgrade makes a record that any release has stored look as this one would have written it. It is for a copy that is
// only read. Values stay as they are, since a revert needs them, so whoever shows one must conceal it.
func Upgrade(record *v1alpha1.BreakGlass) {
	record.Status.Merges = Merges(record)
	for i := range record.Spec.Grants {
		grant := &record.Spec.Grants[i]
		grant.Reason, grant.Ticket = credential.Redact(grant.Reason), credential.Redact(grant.Ticket)
	}
}
