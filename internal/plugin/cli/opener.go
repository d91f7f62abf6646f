package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/text/credential"
	"gitonly.dev/gitonly/internal/text/timetext"
)

// opener is what the verbs that open a window share.
type opener struct {
	responder
	length, reason, ticket string

	// known are the windows that the user could see when the verb began.
	known *windows.Records
}

func (o *opener) addOpeningFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.length, "for", "30m", "How long: 30m, 1h30m, '45 min', or a time with an offset")
	cmd.Flags().StringVar(&o.reason, "reason", "", "Why, for the record. Required")
	cmd.Flags().StringVar(&o.ticket, "ticket", "", "The incident or change ticket, as an id or a URL, for the record")
	completeFlag(cmd, "for", oneOf("15m", "30m", "1h", "2h", "4h"))
	completeFlag(cmd, "reason", oneOf())
	// "--for 30 min" is best explained as a bad duration, not as a stray argument.
	cmd.PreRunE = func(*cobra.Command, []string) error { _, err := parseFor(o.length, time.Now()); return err }
}

func parseFor(text string, now time.Time) (time.Time, error) {
	until, err := annotation.ParseUntil(text, now)
	if err != nil {
		return until, fmt.Errorf("--for %w", err)
	}
	return until, nil
}

// begin checks the reason, and reads the windows that there are.
func (o *opener) begin(ctx context.Context) (err error) {
	if strings.TrimSpace(o.reason) == "" {
		return errors.New("say why, for the record: add --reason 'INC-42: checkout is down'")
	}
	// Concealed here too, so that a pasted credential stays out of the API server's audit log and of printed commands.
	o.reason = credential.Redact(o.reason)
	if o.known, err = windows.Read(ctx, o.cluster, o.ns); err != nil && !errors.Is(err, windows.ErrNotInstalled) {
		// The guard decides who may open a window, so not being able to read records stops nobody here.
		o.known, err = &windows.Records{Partial: true, Now: time.Now()}, nil
	}
	return err
}

// outlasts reports whether a window, which may be nil, is open for at least as long as was asked.
func (o *opener) outlasts(window *windows.Window) bool {
	until, _ := parseFor(o.length, time.Now()) // It was checked before the verb began.
	return window != nil && !window.EndsAt().Before(until)
}

// annotations ask for a window in a place. They never shorten one that is open.
func (o *opener) annotations(p place) map[string]any {
	current := p.object.GetAnnotations()
	until, _ := parseFor(o.length, time.Now()) // It was checked before the verb began.
	asked := map[string]any{v1alpha1.AnnotationBreakGlass: timetext.Format(until), v1alpha1.AnnotationBreakGlassReason: o.reason, v1alpha1.AnnotationBreakGlassOptions: nil}
	// A duration is counted on the guard's clock. Repeating a stale annotation would be no write at all.
	if length, err := timetext.ParseDuration(o.length); err == nil && current[v1alpha1.AnnotationBreakGlass] != timetext.FormatDuration(length) {
		asked[v1alpha1.AnnotationBreakGlass] = timetext.FormatDuration(length)
	}
	if o.outlasts(p.window) {
		asked[v1alpha1.AnnotationBreakGlass] = timetext.Format(p.window.EndsAt())
	}
	if ticket := annotation.CleanTicket(o.ticket); ticket != "" {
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
func (o *opener) open(ctx context.Context, p place) (_ *windows.Records, _ *windows.Window, err error) {
	if p.object == nil {
		if p.object, err = o.createConfigMap(ctx, p.ref); err != nil {
			return nil, nil, err
		}
		defer o.discard(ctx, p.object) // It stays if it has got its window.
	}
	return o.request(ctx, p.object, o.annotations(p))
}

// isAnnotatedFor reports whether an object carries a window, which may be nil. Any of its grants counts,
// since another responder may have just extended it.
func isAnnotatedFor(object *unstructured.Unstructured, window *windows.Window) bool {
	return annotation.Values{Until: object.GetAnnotations()[v1alpha1.AnnotationBreakGlass]}.Match(window)
}

// request asks for a window, and believes only the record: an annotation that no guard saw opens nothing.
// With no window and no error, it has told the user all that can be known.
func (r *responder) request(ctx context.Context, object *unstructured.Unstructured, asked map[string]any) (*windows.Records, *windows.Window, error) {
	ref, earlier := windows.RefTo(object), object.GetAnnotations()
	if err := patiently(ctx, func() error { return r.annotate(ctx, object, asked) }); err != nil {
		if strings.Contains(err.Error(), "lacks the verb "+v1alpha1.VerbUse) {
			err = r.withResponderBinding(ctx, err, ref.HomeNamespace())
		}
		return nil, nil, err
	}
	stamped := object.GetAnnotations()
	records, err := windows.Read(ctx, r.cluster, ref.HomeNamespace())
	if err != nil && stamped[v1alpha1.AnnotationBreakGlassBy] != "" && stamped[v1alpha1.AnnotationBreakGlass] != asked[v1alpha1.AnnotationBreakGlass] {
		r.note("The guard opened a window on %s until %s, but you may not read its record to confirm that.", ref, stamped[v1alpha1.AnnotationBreakGlass])
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s was annotated, but do not count on a window: %w", ref, err)
	}
	if window := records.OpenOn(object); isAnnotatedFor(object, window) {
		return records, window, nil
	}

	restore := map[string]any{}
	for key := range asked {
		if restore[key] = nil; earlier[key] != "" {
			restore[key] = earlier[key]
		}
	}
	// Left behind, the annotations would mislead. The version keeps this from closing someone else's window.
	_ = r.patchMetadata(ctx, object, map[string]any{"resourceVersion": object.GetResourceVersion(), "annotations": restore})
	if r.warnings.unmanaged {
		r.say("Neither Argo CD nor Flux manages %s, so you need no window to change it. None was opened.", ref)
		r.say("If it is made from another object, as a Pod is from a Deployment, open the window on that one.")
		return nil, nil, nil
	}
	outcome := "the window is NOT open, and self-heal may undo a fix"
	if window := records.OpenOn(object); window != nil {
		outcome = "the window was NOT extended, and is still " + standing(window, records.Now)
	}
	return nil, nil, fmt.Errorf("%s: no guard recorded the request for %s.\nUnless a warning above says why, no guard answered. To look at it:\n  %s",
		outcome, ref, r.kubectl("", "get", "pods", "-A", "-l", "app.kubernetes.io/name=gitonly"))
}
