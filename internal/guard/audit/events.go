package audit

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Events sends Kubernetes Events in the background.
type Events struct{ recorder record.EventRecorder }

// NewEvents sends until the context ends.
func NewEvents(ctx context.Context, client typedcorev1.EventsGetter) Events {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// Rate limits go by reason too, so that a run of denials cannot silence the notice of a window's end.
		SpamKeyFunc: func(event *corev1.Event) string { return string(event.InvolvedObject.UID) + event.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.Events("")})
	return Events{broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "gitonly"})}
}

// Send attaches an Event to an object.
func (e Events) Send(object v1alpha1.ObjectRef, eventType, reason, message string) {
	e.recorder.Event(&corev1.ObjectReference{
		APIVersion: schema.GroupVersion{Group: object.Group, Version: object.Version}.String(),
		Kind:       object.Kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID,
	}, eventType, reason, plain.Shorten(plain.Line(message), 1024))
}

var eventReasons = map[v1alpha1.Verdict]string{
	v1alpha1.VerdictDenied:         "WriteDenied",
	v1alpha1.VerdictWouldDeny:      "WriteWouldBeDenied",
	v1alpha1.VerdictWarned:         "WriteNotInGit",
	v1alpha1.VerdictAllowed:        "ControllerWrite",
	v1alpha1.VerdictEmergency:      "EmergencyWrite",
	v1alpha1.VerdictModeChanged:    "ModeChanged",
	v1alpha1.VerdictWindowOpened:   "BreakGlassOpened",
	v1alpha1.VerdictWindowExtended: "BreakGlassExtended",
	v1alpha1.VerdictWindowClosed:   "BreakGlassClosed",
	v1alpha1.VerdictBreakGlass:     "BreakGlassWrite",
	v1alpha1.VerdictSignedOff:      "BreakGlassSignedOff",
}

func (e Events) sendDecision(decision *v1alpha1.Decision) {
	if decision.Verdict == v1alpha1.VerdictRecordDeleted {
		return // There is no object left to attach an Event to.
	}
	message := decision.User + ": " + decision.Reason
	var paths []string
	for _, field := range decision.Fields {
		paths = append(paths, cmp.Or(field.Path, "deletion"))
	}
	if len(paths) > 0 {
		message += ": " + strings.Join(paths, ", ")
	}
	eventType := corev1.EventTypeWarning
	if decision.Verdict == v1alpha1.VerdictAllowed || decision.Verdict == v1alpha1.VerdictWindowClosed || decision.Verdict == v1alpha1.VerdictSignedOff {
		eventType = corev1.EventTypeNormal
	}
	e.Send(decision.Object, eventType, eventReasons[decision.Verdict], message)
}
