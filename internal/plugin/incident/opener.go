// Package incident has the verbs of an emergency, with a file for each. A verb returns a result, and prints nothing.
// One that asks the user first returns a plan, which has a method that carries it out.
package incident

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// Request is what the verbs that open a window are told.
type Request struct{ For, Reason, Ticket string }

// Until is the end that is asked for.
func (r Request) Until(now time.Time) (time.Time, error) {
	until, err := annotation.ParseUntil(r.For, now)
	if err != nil {
		return until, fmt.Errorf("--for %w", err)
	}
	return until, nil
}

// opener is a Request under way.
type opener struct {
	*targets.Target
	Request
	// known are the windows that the user could see when the verb began.
	known *windows.Records
}

// newOpener checks the reason, and reads the windows that there are.
func newOpener(ctx context.Context, t *targets.Target, request Request) (*opener, error) {
	if strings.TrimSpace(request.Reason) == "" {
		return nil, errors.New("say why, for the record: add --reason 'INC-42: checkout is down'")
	}
	// Concealed here too, so that a pasted credential stays out of the API server's audit log and of printed commands.
	request.Reason = credential.Redact(request.Reason)
	known, err := windows.Read(ctx, t.Client, t.Namespace, t.Now())
	if err != nil && !errors.Is(err, windows.ErrNotInstalled) {
		// The guard decides who may open a window, so not being able to read records stops nobody here.
		known, err = &windows.Records{Partial: true, Now: t.Now()}, nil
	}
	return &opener{t, request, known}, err
}

// end is when a window, which may be nil, will end. A request never shortens one.
func (o *opener) end(window *windows.Window) (_ time.Time, isUnchanged bool) {
	until, _ := o.Until(o.Now()) // It was checked before the verb began.
	if window != nil && !window.EndsAt().Before(until) {
		return window.EndsAt(), true
	}
	return until, false
}

// annotations ask for a window in a place.
func (o *opener) annotations(p place) map[string]any {
	current := p.object.GetAnnotations()
	until, isUnchanged := o.end(p.window)
	asked := map[string]any{v1alpha1.AnnotationBreakGlass: timetext.Format(until), v1alpha1.AnnotationBreakGlassReason: o.Reason, v1alpha1.AnnotationBreakGlassOptions: nil}
	// A duration is counted on the guard's clock. Repeating a stale annotation would be no write at all.
	if length, err := timetext.ParseDuration(o.For); err == nil && !isUnchanged && current[v1alpha1.AnnotationBreakGlass] != timetext.FormatDuration(length) {
		asked[v1alpha1.AnnotationBreakGlass] = timetext.FormatDuration(length)
	}
	if ticket := annotation.CleanTicket(o.Ticket); ticket != "" {
		// The guard trims the space. Without it, a ticket that is given again would look like the last window's leftover.
		asked[v1alpha1.AnnotationBreakGlassTicket] = ticket + " "
	}
	if options := p.options.String(); options != "" {
		if options == current[v1alpha1.AnnotationBreakGlassOptions] {
			options += "," // For the same reason, these are spelled differently from those that are there.
		}
		asked[v1alpha1.AnnotationBreakGlassOptions] = options
	}
	if plan := p.plan; plan != "" {
		if plan == current[v1alpha1.AnnotationBreakGlassPlan] {
			plan += " " // And so is this.
		}
		asked[v1alpha1.AnnotationBreakGlassPlan] = plan
	}
	return asked
}

// open is request for a place, whose ConfigMap it creates if need be.
func (o *opener) open(ctx context.Context, p place) (_ Opened, err error) {
	if p.object == nil {
		if p.object, err = createConfigMap(ctx, o.Session, p.ref); err != nil {
			return Opened{}, err
		}
		defer discard(ctx, o.Session, p.object) // It stays if it has got its window.
	}
	return request(ctx, o.Session, p.object, o.annotations(p))
}
