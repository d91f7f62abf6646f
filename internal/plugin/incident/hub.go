package incident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/byref"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/plugin/targets"
	"gitonly.dev/gitonly/internal/slice"
)

const (
	// hubPatience outlasts the time for which the link repeats a request while a sync runs.
	hubPatience       = 25 * time.Second
	extensionPatience = 8 * time.Second
)

// MoveToHub makes a target name its app on the hub. It goes by the marks in the spoke, since the hub may have namesakes for other spokes.
func MoveToHub(ctx context.Context, t *targets.Target) error {
	app, known := t.NamedApp(), ownership.New(catalog.New(), config.Default(), t.Source)
	isNamed := func(owner v1alpha1.OwnerRef) bool { return app.Is(&owner) }
	marked := known.MarkedIn(ctx, t.Namespace, isNamed)
	marked = slice.Where(marked, isNamed)
	if len(marked) == 0 {
		return fmt.Errorf("nothing that you may list in namespace %s has the mark of an app called %s", t.Namespace, app)
	}
	owner, err := windows.ReadOnHub(ctx, t.Session, known, marked[0], v1alpha1.ObjectRef{Kind: "Namespace", Name: t.Namespace})
	if err != nil {
		return err
	}
	t.Session, _ = t.Hub() // It has just been used.
	t.App, t.Namespace = annotation.AppOf(owner.Ref).String(), owner.Ref.Namespace
	return nil
}

// SeenOnHub is an owner's word on an object that a window has changed.
type SeenOnHub struct {
	Window string             `json:"window"`
	Object v1alpha1.ObjectRef `json:"object"`
	Owner  v1alpha1.OwnerRef  `json:"owner"`
	Commit string             `json:"commit,omitempty"`
	// InSync is set if the engine has compared the object since its last change, and found it as Git has it.
	InSync bool `json:"inSync"`
}

func askHub(ctx context.Context, s *session.Session, window *windows.Window) (seen []SeenOnHub, err error) {
	known := ownership.New(catalog.New(), config.Default(), nil)
	for _, change := range slices.Backward(windows.Outstanding(window)) {
		isSeen := slices.ContainsFunc(seen, func(other SeenOnHub) bool { return other.Object == change.Object })
		if s.OwnerContext == "" || !change.Evidence.Unseen || change.Owner == nil || change.Owner.Name == "" || isSeen {
			continue
		}
		owner, err := windows.ReadOnHub(ctx, s, known, *change.Owner, change.Object)
		if err != nil {
			return nil, err
		}
		// An engine that was shown a held fix in its dry run calls the object Synced whatever Git has.
		inSync := owner.Lists(change.Object) == gitops.Synced && owner.ComparedAt.After(change.At.Time) && !change.Evidence.HeldInDryRun
		seen = append(seen, SeenOnHub{window.Name, change.Object, owner.Ref, owner.Commit, inSync})
	}
	return seen, nil
}

func destinationOf(object *unstructured.Unstructured) string {
	kind, _ := engines.AsOwner(byref.RefTo(object))
	owner, err := fields.ObjectFrom(object.Object)
	if kind == nil || err != nil || kind.DestinationOf(owner) == (gitops.Destination{}) {
		return ""
	}
	return kind.DestinationOf(owner).String()
}

// awaitExtensionOnHub gives the link a moment. A hub that allows no more time says nothing, so the caller must look at the records.
func awaitExtensionOnHub(ctx context.Context, s *session.Session, extended Openings) {
	_ = wait.PollUntilContextTimeout(ctx, time.Second/5, extensionPatience, true, func(ctx context.Context) (bool, error) {
		behind := slice.Where(extended, func(opened Opened) bool { return opened.Window != nil && breakglass.EndsSoonerOnHub(opened.Window) })
		for _, opened := range behind {
			s.Progress("Waiting for the hub " + opened.Window.Relay().Hub)
			_ = windows.Reread(ctx, s.Client, opened.Window)
		}
		return len(behind) == 0, nil
	})
}

// errHubIsSilent is for a request that the hub may still carry out.
var errHubIsSilent = errors.New("has not answered in time")

// awaitHub follows the record until the hub has a window or, with inEffect, has stopped the engine. It does nothing for any other pause.
func (o *opener) awaitHub(ctx context.Context, window *windows.Window, inEffect bool) error {
	isDone := func() bool {
		phase := window.RelayPhase()
		return phase != v1alpha1.RelayPending && (phase != v1alpha1.RelayAccepted || !inEffect) || refusalOf(window) != nil
	}
	// A failure shows in the record that was read last.
	_ = wait.PollUntilContextTimeout(ctx, time.Second/5, hubPatience, true, func(ctx context.Context) (bool, error) {
		if !isDone() {
			o.Progress("Waiting for the hub " + window.Relay().Hub)
			_ = windows.Reread(ctx, o.Client, window)
		}
		return isDone(), nil
	})
	switch {
	case window.RelayPhase().IsOver():
		return fmt.Errorf("the app is NOT paused: %s", cmp.Or(window.Status.Relay.Message, "the pause has ended already"))
	case window.RelayPhase() == v1alpha1.RelayInterrupted && inEffect:
		return fmt.Errorf("the app is NOT paused: %s. Its source stays pinned. To pause it again:\n  %s",
			window.Status.Relay.Message, o.AboutApp(window, "rollback", "--reason", windows.LatestGrant(window).Reason))
	case !isDone():
		return fmt.Errorf("the app is NOT paused: the hub %s %w. %s", window.Relay().Hub, errHubIsSilent, cmp.Or(window.Status.Relay.Message, "Its link may be down."))
	default:
		return nil
	}
}
