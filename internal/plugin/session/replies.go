package session

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/protocol"
	"gitonly.dev/gitonly/internal/text/plain"
)

// Heard is what the guard has replied to some requests.
type Heard struct {
	protocol.Reply
	Answered bool

	showsWarnings bool
}

type heardKey struct{}

// Listen collects the replies to the requests that are made with a context, one at a time.
func Listen(ctx context.Context, showsWarnings bool) (context.Context, *Heard) {
	heard := &Heard{showsWarnings: showsWarnings}
	return context.WithValue(ctx, heardKey{}, heard), heard
}

// warningHandler never shows a reply.
type warningHandler struct{ shown rest.WarningHandler }

func (w warningHandler) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	heard, isListening := ctx.Value(heardKey{}).(*Heard)
	if !isListening {
		heard = &Heard{showsWarnings: true}
	}
	if heard.Add(text) {
		heard.Answered = true
	} else if heard.showsWarnings {
		w.shown.HandleWarningHeader(code, agent, text)
	}
}

// DryRun sends a merge patch that changes nothing, to hear the guard's reply. object becomes what would be stored.
func (s *Session) DryRun(ctx context.Context, object client.Object, fieldManager string, patch map[string]any) (*Heard, error) {
	ctx, heard := Listen(ctx, false)
	return heard, s.Client.Patch(ctx, object, MergePatch(patch), client.DryRunAll, client.FieldOwner(fieldManager))
}

// AskForOrigin is refused for someone who may only read.
func (s *Session) AskForOrigin(ctx context.Context, object client.Object) (*Heard, error) {
	// A write that changes nothing is not judged.
	return s.DryRun(ctx, object, protocol.AsksForOrigin, Annotating(map[string]any{protocol.FieldManager: "dry run"}))
}

// MergePatch takes values that came from JSON.
func MergePatch(patch map[string]any) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(plain.JSON(patch)))
}

// Annotating is a merge patch that sets annotations. Nil removes one.
func Annotating(annotations map[string]any) map[string]any {
	return map[string]any{"metadata": map[string]any{"annotations": annotations}}
}

// Explain rewords an error about an object, with what to do instead.
func (s *Session) Explain(err error, object v1alpha1.ObjectRef) error {
	switch refusal := protocol.RefusalIn(err); {
	case refusal != nil:
		return refusal
	case protocol.IsUnanswered(err):
		return fmt.Errorf("no guard answered, so nothing changed. While it is down, hand edits are refused, and so are syncs that would undo a fix.\n"+
			"Members of the emergency group (by default gitonly:emergency) can still write. To look at the guard:\n  %s\nThe API server said: %w", s.GuardPods(), err)
	case apierrors.IsNotFound(err) && object.Namespace != "":
		return fmt.Errorf("there is no %s. If that is the wrong namespace, use -n", object)
	default:
		return err
	}
}
