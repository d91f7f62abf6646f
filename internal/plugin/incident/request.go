package incident

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/protocol"
)

// Opened is what came of asking for a window on an object.
type Opened struct {
	Object v1alpha1.ObjectRef
	// Window is nil if the object is Unmanaged, or if the user may not read the record.
	Window    *windows.Window
	Records   *windows.Records
	Unmanaged bool
	// CannotHold is set if the guard has warned that the engine may undo a fix.
	CannotHold bool
	// Elsewhere names the cluster that the object deploys to, if it is an owner that may not deploy to its own.
	Elsewhere string
	// WasOpen is set if the window gave all that was asked for, and was left as it is.
	WasOpen bool
}

// request asks for a window, and believes only the record: an annotation that no guard saw opens nothing.
func request(ctx context.Context, s *session.Session, object *unstructured.Unstructured, asked map[string]any) (Opened, error) {
	ref, earlier := byref.RefTo(object), object.GetAnnotations()
	listening, heard := session.Listen(ctx, true)
	if err := patiently(ctx, func() error { return annotate(listening, s, object, asked) }); protocol.HasCause(err, protocol.NoResponder) {
		return Opened{}, s.WithResponderBinding(ctx, err, ref.HomeNamespace())
	} else if err != nil {
		return Opened{}, err
	}
	stamped := object.GetAnnotations()
	records, err := windows.Read(ctx, s.Client, ref.HomeNamespace(), s.Now())
	opened := Opened{Object: ref, Records: records, Unmanaged: heard.Unmanaged, CannotHold: heard.CannotHold, Elsewhere: destinationOf(object)}
	if err != nil && stamped[v1alpha1.AnnotationBreakGlassBy] != "" && stamped[v1alpha1.AnnotationBreakGlass] != asked[v1alpha1.AnnotationBreakGlass] {
		s.Warn("The guard opened a window on %s until %s, but you may not read its record to confirm that.", ref, stamped[v1alpha1.AnnotationBreakGlass])
		return opened, nil
	} else if err != nil {
		return Opened{}, fmt.Errorf("%s was annotated, but do not count on a window: %w", ref, err)
	}
	window := records.OpenOn(object)
	if isAnnotatedFor(object, window) {
		opened.Window = window
		return opened, nil
	}

	restore := map[string]any{}
	for key := range asked {
		if restore[key] = nil; earlier[key] != "" {
			restore[key] = earlier[key]
		}
	}
	// Left behind, the annotations would mislead. The version keeps this from closing someone else's window.
	_ = patchMetadata(ctx, s, object, map[string]any{"resourceVersion": object.GetResourceVersion(), "annotations": restore})
	if opened.Unmanaged {
		return opened, nil
	}
	outcome := "the window is NOT open, and self-heal may undo a fix"
	if window != nil {
		outcome = "the window was NOT extended, and is still " + windows.StateOf(window, records.Now)
	}
	return Opened{}, fmt.Errorf("%s: no guard recorded the request for %s.\nUnless a warning above says why, no guard answered. To look at it:\n  %s", outcome, ref, s.GuardPods())
}

// isAnnotatedFor reports whether an object carries a window, which may be nil. Any of its grants counts,
// since another responder may have just extended it.
func isAnnotatedFor(object *unstructured.Unstructured, window *windows.Window) bool {
	return annotation.Values{Until: object.GetAnnotations()[v1alpha1.AnnotationBreakGlass]}.Match(window)
}

// annotate sets annotations on exactly this object, not on one that has taken its name. Nil removes one.
func annotate(ctx context.Context, s *session.Session, object *unstructured.Unstructured, annotations map[string]any) error {
	return patchMetadata(ctx, s, object, map[string]any{"uid": object.GetUID(), "annotations": annotations})
}

func patchMetadata(ctx context.Context, s *session.Session, object *unstructured.Unstructured, metadata map[string]any) error {
	return s.Explain(s.Client.Patch(ctx, object, session.MergePatch(map[string]any{"metadata": metadata})), byref.RefTo(object))
}

// patience outlasts a self-heal, which an engine may start every few seconds while a fix is held, and a slow moment of the guard's.
const patience = 10 * time.Second

var errNoAnswer = errors.New("no guard answered")

// patiently repeats a request for a short while, if it fails only because a sync is running or the guard's mutating webhook timed out.
func patiently(ctx context.Context, request func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := request()
		if mayPass := errors.Is(err, errNoAnswer) || protocol.HasCause(err, protocol.TryAgain); !mayPass || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Second / 3):
		}
	}
}
