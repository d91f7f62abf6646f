package notify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/signoff"
	"gitonly.dev/gitonly/internal/records"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// entryTypes has the message type of each verdict whose entries are told of one by one.
var entryTypes = map[v1alpha1.Verdict]string{
	v1alpha1.VerdictEmergency: "emergency.write", v1alpha1.VerdictSettingsChanged: "settings.changed", v1alpha1.VerdictRecordDeleted: "record.deleted",
}

const fieldsInText = 5

// lastNews is no earlier than the timestamp of any message about a window.
func lastNews(record *v1alpha1.BreakGlass) time.Time {
	last := record.EndsAt()
	for i := range record.Status.Changes {
		if settled := record.Status.Changes[i].SettledAt; settled != nil && settled.After(last) {
			last = settled.Time
		}
	}
	return last
}

// aboutWindow takes a cached record. Once that is settled, it has only the changes that were lost in the last day.
func aboutWindow(record *v1alpha1.BreakGlass, now time.Time) []message {
	if record.Spec.Relayed != nil {
		return nil // The spoke tells of its own incident.
	}
	opening, name := record.Opening(), v1alpha1.OriginalName(record.Name)
	about := func(format string, args ...any) data {
		return data{
			Text: fmt.Sprintf(format, args...), Window: record.Namespace + "/" + record.Name, Object: &record.Spec.Target, Owner: record.Spec.Owner,
			User: opening.By, Reason: credential.Redact(opening.Reason), Ticket: record.Ticket(), From: opening.At.UTC(), To: record.EndsAt().UTC(),
			Count: int64(record.OutstandingFixes()),
		}
	}
	opened := about("%s opened a break-glass window on %s, until %s. Reason: %s",
		opening.By, record.Subject(), timetext.Format(opening.Until.Time), credential.Redact(opening.Reason))
	opened.To, opened.Count = opening.Until.UTC(), 0
	if opening.Ticket != "" {
		opened.Text += " (ticket " + opening.Ticket + ")"
	}
	if record.Spec.Pause != nil {
		opened.Text += " (the app is paused meanwhile)"
	}
	messages := []message{newMessage("window.opened", opening.At.Time, opened, name)}

	// A warning that was not delivered in time would only mislead.
	if warnedFor := record.Status.WarnedFor; warnedFor != nil && breakglass.Expiring(record, now) {
		stake := fmt.Sprintf("with %d change(s) %s. Commit them", record.Outstanding(), breakglass.NotInGit(record))
		if breakglass.HasPauseAhead(record) {
			stake = "and its pause with it, so that what Git has is deployed. Mend Git first"
		}
		what, stake := "window", stake+", or extend it"
		if breakglass.EndsSoonerOnHub(record) {
			what, stake = "pause", "since the hub has given it no more time. What Git has is then deployed, so mend Git first"
		}
		messages = append(messages, newMessage("window.expiring", now, about("The %s of %s on %s ends at %s, %s: see kubectl gitonly status -n %s",
			what, opening.By, record.Subject(), timetext.Format(breakglass.FirstEnd(record)), stake, record.Namespace), name, warnedFor.Unix()))
	}
	if !record.OpenAt(now) {
		how := "has expired"
		if cause := record.Status.CloseCause; cause != "" {
			how = "has ended early, because " + breakglass.WhyClosed(cause)
		} else if record.Status.ClosedAt != nil {
			how = "was closed by " + record.Status.ClosedBy
		}
		ended := about("The window of %s on %s %s, with %d change(s) %s. To review it: kubectl gitonly sign-off -n %s --window %s --comment '%s'",
			opening.By, record.Subject(), how, record.OutstandingFixes(), breakglass.Unsettled(record), record.Namespace, record.Name, signoff.Placeholder)
		ended.Cause = string(record.Status.CloseCause)
		messages = append(messages, newMessage("window.ended", record.EndsAt(), ended, name, record.EndsAt().Unix()))
	}
	return slices.Concat(messages, aboutRollbacks(record), aboutLosses(record))
}

// aboutLosses has one message for the fixes to one object that ended together. A refused write is no
// loss: its responder saw the error.
func aboutLosses(record *v1alpha1.BreakGlass) []message {
	together := map[string][]*v1alpha1.Change{}
	for i := range record.Status.Changes {
		if change := &record.Status.Changes[i]; breakglass.IsLoss(change) && !change.IsDeletion() && change.Cause != v1alpha1.CauseNeverStored {
			key := fmt.Sprint(change.Object.UID, change.Cause, change.By, change.SettledAt.Unix())
			together[key] = append(together[key], change)
		}
	}
	var messages []message
	for _, key := range slices.Sorted(maps.Keys(together)) {
		first := together[key][0]
		content := data{
			Window: record.Namespace + "/" + record.Name, Object: &first.Object, Owner: first.Owner, User: first.By,
			Reason: credential.Redact(record.Opening().Reason), Cause: string(first.Cause), Commit: first.Commit, Unconfirmed: first.Unconfirmed,
		}
		for _, change := range together[key] {
			content.Fields = append(content.Fields, v1alpha1.Field{Path: change.Path, Class: change.Class})
		}
		kind, what := "fix.lost", "is lost"
		if first.Cause == v1alpha1.CauseCommitted {
			kind, what = "fix.overridden", "was overridden"
		}
		if first.Unconfirmed {
			what += " (unconfirmed)"
		}
		content.Text = fmt.Sprintf("The fix that %s made to %s (%s) %s: %s. To put it back, see kubectl gitonly status -n %s",
			first.By, first.Object, listFields(content.Fields), what, breakglass.Why(first), cmp.Or(first.Object.HomeNamespace(), record.Namespace))
		messages = append(messages, newMessage(kind, first.SettledAt.Time, content, v1alpha1.OriginalName(record.Name), key, len(content.Fields)))
	}
	return messages
}

// aboutEntry needs only an entry's stub. describeEntry gives the message its content when it is sent.
func aboutEntry(stub *v1alpha1.AuditEntry) message {
	at, repeat := stub.Status.LastSeen.Time, stub.Status.Count
	if stub.Spec.Verdict == v1alpha1.VerdictRecordDeleted {
		at, repeat = stub.Status.FirstSeen.Time, 0 // The count grows with each of a thousand deletions, and one message is enough.
	}
	m := newMessage(entryTypes[stub.Spec.Verdict], at, data{}, v1alpha1.OriginalName(stub.Name), repeat)
	m.entry = client.ObjectKeyFromObject(stub)
	return m
}

func describeEntry(entry *v1alpha1.AuditEntry) data {
	decision := &entry.Spec
	// A chat is read by many, and keeps everything. Settings are the admin's own words, and are what such a message is about.
	for i := range decision.Fields {
		if field := &decision.Fields[i]; decision.Verdict != v1alpha1.VerdictSettingsChanged {
			field.From = credential.WithoutFreeText(field.Path, credential.Conceal(field.Path, field.From))
			field.To = credential.WithoutFreeText(field.Path, credential.Conceal(field.Path, field.To))
		}
	}
	content := data{
		Window: decision.Window, User: decision.User, Reason: decision.Reason, Object: &decision.Object, Owner: decision.Owner,
		Fields: decision.Fields, Count: entry.Status.Count,
	}
	switch decision.Verdict {
	case v1alpha1.VerdictSettingsChanged:
		content.Text = fmt.Sprintf("Settings changed on %s: %s", decision.Object, listFields(decision.Fields))
		if decision.User != "" {
			content.Text += ", by " + decision.User
		}
	case v1alpha1.VerdictRecordDeleted:
		content.Text = fmt.Sprintf("%s %s (%s)", decision.User, decision.Reason, decision.Object)
	default:
		what := listFields(decision.Fields)
		if decision.Operation == "DELETE" {
			what = "deleted"
		}
		content.Text = fmt.Sprintf("%s made an emergency write to %s: %s", decision.User, decision.Object, cmp.Or(what, decision.Reason))
	}
	return content
}

func aboutGap(gap v1alpha1.Gap) []message {
	content := data{Cause: string(gap.Cause), From: gap.From.UTC()}
	from := timetext.Format(gap.From.Time)
	if gap.To != nil {
		content.To = gap.To.UTC()
	}
	if gap.Cause == v1alpha1.GapGuardDown {
		// Nobody is there to tell of this gap until it is over.
		content.Text = fmt.Sprintf("The guard was not in force from %s to %s: no replica reported (guard-down).", from, timetext.Format(content.To))
		return []message{newMessage("coverage.gap", content.To, content, gap.Cause, from)}
	}
	began, ended := "The guard stopped being in force at %s: %s (%s).", "The guard, not in force since %s, was back at %s."
	if gap.Cause == v1alpha1.GapLinkDown {
		began, ended = "From %s, %s (%s).", "The link, down since %s, was back at %s."
	}
	content.Text = fmt.Sprintf(began, from, records.WhyGap(gap.Cause, gap.Detail), gap.Cause)
	messages := []message{newMessage("coverage.gap", gap.From.Time, content, gap.Cause, from)}
	if gap.To != nil {
		content.Text = fmt.Sprintf(ended, from, timetext.Format(content.To))
		messages = append(messages, newMessage("coverage.restored", content.To, content, gap.Cause, from))
	}
	return messages
}

func listFields(fields []v1alpha1.Field) string {
	var parts []string
	for _, field := range fields[:min(len(fields), fieldsInText)] {
		part := field.Path
		if field.From != "" || field.To != "" {
			from, to := plain.Contrast(cmp.Or(field.From, "(none)"), cmp.Or(field.To, "(none)"), 120)
			part += " from " + from + " to " + to
		}
		parts = append(parts, part)
	}
	if more := len(fields) - fieldsInText; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, ", ")
}
