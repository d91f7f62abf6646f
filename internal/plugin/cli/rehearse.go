package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/internal/admission/message"
	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/protocol"
)

// patience outlasts a self-heal, which an engine may start every few seconds while a fix is held, and a slow moment of the guard's.
const patience = 10 * time.Second

var errNoAnswer = errors.New("no guard answered")

type rehearsal = message.Rehearsal

// rehearsalListener keeps the guard's answer to a dry run, and drops its other warnings.
type rehearsalListener struct{ answer *rehearsal }

func (l *rehearsalListener) HandleWarningHeader(_ int, _, text string) {
	if answer, ok := message.ParseRehearsal(text); ok {
		l.answer = &answer
	}
}

// rehearse asks the guard what would come of a window, and returns its refusal as an error. The answer is
// nil only for a window with no options, on an object that needs none or under an older guard.
func (o *opener) rehearse(ctx context.Context, p place) (answer *rehearsal, err error) {
	if p.object == nil {
		// Any ConfigMap can stand in for the new one, and Kubernetes keeps this one in every namespace.
		standIn := p.ref
		standIn.Name = "kube-root-ca.crt"
		if p.object, err = windows.Get(ctx, o.cluster, standIn); apierrors.IsNotFound(err) {
			if p.object, err = o.createConfigMap(ctx, p.ref); err == nil {
				defer o.discard(ctx, p.object)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	err = patiently(ctx, func() (err error) {
		switch answer, err = o.dryRun(ctx, p.object, o.annotations(p)); {
		case err != nil:
			return o.explain(err, p.ref)
		case answer == nil && p.options != annotation.Options{}:
			return errNoAnswer
		case answer != nil && answer.Refusal != "":
			return errors.New(answer.Refusal)
		default:
			return nil
		}
	})
	switch {
	case answer != nil && answer.NoResponder:
		return nil, o.withResponderBinding(ctx, err, p.ref.HomeNamespace())
	case errors.Is(err, errNoAnswer):
		return nil, fmt.Errorf("nothing was changed, because %w for %s. Either no engine manages it, or the guard is down, overloaded, or older than this plugin:\n  %s",
			err, p.ref, o.gitonly("", "doctor"))
	default:
		return answer, err
	}
}

func (r *responder) dryRun(ctx context.Context, object *unstructured.Unstructured, annotations map[string]any) (*rehearsal, error) {
	config, err := r.restConfig()
	if err != nil {
		return nil, err
	}
	listener := &rehearsalListener{}
	config = rest.CopyConfig(config)
	config.WarningHandler, config.WarningHandlerWithContext = listener, nil
	cluster, err := client.New(config, client.Options{Mapper: r.cluster.RESTMapper()})
	if err != nil {
		return nil, err
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return nil, err
	}
	err = cluster.Patch(ctx, object.DeepCopy(), client.RawPatch(types.MergePatchType, patch), client.DryRunAll, client.FieldOwner(message.RehearsalFieldManager))
	return listener.answer, err
}

// patiently repeats a request for a short while, if it fails only because a sync is running or the guard's mutating webhook timed out.
func patiently(ctx context.Context, request func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := request()
		passes := err != nil && (errors.Is(err, errNoAnswer) ||
			strings.Contains(err.Error(), protocol.StillSyncing) || strings.Contains(err.Error(), annotation.ErrUnstamped.Error()))
		if !passes || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Second / 3):
		}
	}
}
