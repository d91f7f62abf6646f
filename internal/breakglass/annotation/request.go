package annotation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// Values are a window's annotations. Absent ones are empty.
type Values struct{ Until, Reason, By, Ticket, Options, Plan string }

// Of reads them from an object.
func Of(object *fields.Object) Values {
	return Values{
		Until:   object.Annotation(v1alpha1.AnnotationBreakGlass),
		Reason:  object.Annotation(v1alpha1.AnnotationBreakGlassReason),
		By:      object.Annotation(v1alpha1.AnnotationBreakGlassBy),
		Ticket:  object.Annotation(v1alpha1.AnnotationBreakGlassTicket),
		Options: object.Annotation(v1alpha1.AnnotationBreakGlassOptions),
		Plan:    object.Annotation(v1alpha1.AnnotationBreakGlassPlan),
	}
}

// WriteTo sets them on an unstructured object.
func (a Values) WriteTo(object map[string]any) {
	for key, value := range map[string]string{
		v1alpha1.AnnotationBreakGlass: a.Until, v1alpha1.AnnotationBreakGlassReason: a.Reason, v1alpha1.AnnotationBreakGlassBy: a.By,
		v1alpha1.AnnotationBreakGlassTicket: a.Ticket, v1alpha1.AnnotationBreakGlassOptions: a.Options, v1alpha1.AnnotationBreakGlassPlan: a.Plan,
	} {
		if value == "" {
			fields.Annotation(key).Remove(object)
		} else {
			fields.Annotation(key).Set(object, value, 0)
		}
	}
}

// Match reports whether the annotations are those of one of a record's grants.
func (a Values) Match(record *v1alpha1.BreakGlass) bool {
	return record != nil && slices.ContainsFunc(record.Spec.Grants, func(grant v1alpha1.Grant) bool { return timetext.Format(grant.Until.Time) == a.Until })
}

// Unexpired reports whether the annotations could be those of an open window.
func (a Values) Unexpired(now time.Time) bool {
	if a.Until == "" {
		return false
	}
	until, isTime := parseTime(a.Until)
	return isTime && until.After(now)
}

// Action is what a write asks of a window.
type Action string

// The actions.
const (
	None   Action = ""
	Open   Action = "open"
	Extend Action = "extend"
	Close  Action = "close"
)

// Write is a person's write, as far as a window is concerned.
type Write struct {
	Old, New Values
	User     string
	Now      time.Time
	// Record is the open window whose target is this object, or nil.
	Record      *v1alpha1.BreakGlass
	MaxDuration time.Duration
	// Style tells how the annotations came to change.
	Style Style
	// ChangesMore is set if the write changes anything else.
	ChangesMore bool
	// Stamped is set once the mutating webhook has had its turn.
	Stamped bool
}

// Style is how a client builds the object that it writes.
type Style int

// The styles.
const (
	// Targeted changes only what the person named.
	Targeted Style = iota
	// Wholesale sends a whole file, and so drops what the file lacks: kubectl apply and replace.
	Wholesale
	// Rollback takes the annotations from an old ReplicaSet: kubectl rollout undo.
	Rollback
)

// Request is what a write means.
type Request struct {
	Action Action
	Until  time.Time
	// Problem says why a window cannot be opened or extended as asked.
	Problem error
	// Result is what the object should carry if the request is granted.
	Result Values
	// Notice explains a Result that the person may not expect.
	Notice string
}

// Interpret reads what a write asks.
func Interpret(w Write) Request {
	open := w.Old.Match(w.Record)
	switch {
	case w.Old == w.New:
		return Request{Result: w.New}
	case w.New.Until == "":
		return w.removal(open)
	case w.Old.Until == w.New.Until && w.Old.Reason == w.New.Reason && w.Old.Ticket == w.New.Ticket && w.Old.Options == w.New.Options:
		return Request{Result: w.Old} // Only the guard sets the stamp.
	case !w.Stamped && w.Style == Rollback:
		return Request{Result: w.Old}
	case !w.Stamped && w.copied():
		return Request{Result: w.Old, Notice: "a copied " + v1alpha1.AnnotationBreakGlass + " opens no window, and was left out; set a duration, such as 30m"}
	case open:
		return w.grant(Extend)
	default:
		return w.grant(Open)
	}
}

func (w Write) removal(open bool) Request {
	switch {
	case w.Old.Until == "":
		return Request{Result: w.New}
	case !open:
		return Request{}
	case w.Style != Targeted:
		return Request{Result: w.Old}
	case w.ChangesMore:
		return Request{Result: w.Old, Notice: "the window stays open: to close it, remove " + v1alpha1.AnnotationBreakGlass + " and change nothing else"}
	default:
		return Request{Action: Close}
	}
}

// copied recognises annotations that the guard stamped at another time or on another object.
func (w Write) copied() bool {
	_, isTime := parseTime(w.New.Until)
	return isTime && w.New.By != "" && (w.Style != Targeted || w.New.By != w.Old.By)
}

func (w Write) grant(action Action) Request {
	request := Request{Action: action}
	request.Until, request.Problem = ParseUntil(w.New.Until, w.Now)
	// The reason is concealed here, so that a pasted credential reaches neither the object nor any record.
	request.Result = Values{Until: timetext.Format(request.Until), Reason: credential.Redact(w.New.Reason), By: w.User, Ticket: CleanTicket(w.New.Ticket), Options: w.New.Options}
	// A plan counts only in the write that brings it.
	if w.New.Plan != w.Old.Plan {
		request.Result.Plan = w.New.Plan
	}
	if action == Open && w.inheritsTicket() {
		request.Result.Ticket = ""
		request.Notice = "the last window's ticket was left out; if it is this window's too, set " + v1alpha1.AnnotationBreakGlassTicket + " again"
	}
	// An expired window leaves its annotations behind. The next one on that object must not roll the app back again.
	if kept := withoutPowers(w.New.Options); action == Open && w.Old.Until != "" && w.Old.Options == w.New.Options && kept != w.New.Options {
		request.Result.Options = kept
		request.Notice = strings.TrimPrefix(request.Notice+"; the options that an earlier window left in "+v1alpha1.AnnotationBreakGlassOptions+" do not apply to this one; set them again if you want them", "; ")
	}
	badReason := cmp.Or(CheckReason(request.Result.Reason), CheckTicket(request.Result.Ticket))
	switch {
	case request.Problem != nil:
		request.Problem = fmt.Errorf("%s: %w", v1alpha1.AnnotationBreakGlass, request.Problem)
	case badReason != nil:
		request.Problem = badReason
	case action == Open && request.Until.Sub(w.Now) > w.MaxDuration:
		request.Problem = fmt.Errorf("a window lasts %s at most", timetext.FormatDuration(w.MaxDuration))
	case action == Extend && request.Until.Sub(w.Record.Opening().At.Time) > w.MaxDuration:
		request.Problem = fmt.Errorf("a window lasts %s at most, so this one ends by %s; a second window, on the owner or the namespace, keeps its changes held",
			timetext.FormatDuration(w.MaxDuration), timetext.Format(w.Record.Opening().At.Add(w.MaxDuration)))
	}
	return request
}

// ErrUnstamped is the problem with an opening that the mutating webhook did not see.
var ErrUnstamped = errors.New("the guard's mutating webhook did not stamp the annotation")
