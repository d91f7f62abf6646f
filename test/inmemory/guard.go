package inmemory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/admission/policy/opa"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/signoff"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
)

var (
	hasher        = handedit.NewHasher([]byte("key"))
	builtInPolicy = sync.OnceValues(func() (admission.Policy, error) { return opa.Compile(context.Background(), nil) })
)

// guardsView implements ownership.Reader and admission.Windows.
type guardsView struct{ *Cluster }

func (g guardsView) Read(_ context.Context, resource schema.GroupVersionResource, namespace, name string) (*fields.Object, error) {
	if stored := g.objects[key{resource.Resource, namespace, name}]; stored != nil {
		return g.view(stored), nil
	}
	return nil, apierrors.NewNotFound(resource.GroupResource(), name)
}

func (g guardsView) Cached(object v1alpha1.ObjectRef, now time.Time) breakglass.View {
	return breakglass.View{Object: object, Now: now, Records: g.windows(), Live: true}
}

func (guardsView) Refresh(_ context.Context, cached breakglass.View) (breakglass.View, error) {
	return cached, nil
}

func (c *Cluster) view(o *object) *fields.Object {
	if o == nil {
		return fields.NewObject(nil)
	}
	view, err := fields.ObjectFrom(o.Object)
	c.must(err)
	return view
}

func (c *Cluster) known() ownership.Cluster {
	known := ownership.New(catalog.New(), config.Default(), guardsView{c})
	for _, stored := range c.all() {
		known.Catalog.Add(ownership.Kinds(), c.view(stored))
	}
	return known
}

func (c *call) admit(old, next *object) error {
	sent := &wire.Request{
		Operation: wire.Update, DryRun: c.isDryRun(), User: actor.User{Name: c.user.Name}, FieldManager: c.fieldManager(), Old: c.view(old), New: c.view(next),
		Object: v1alpha1.ObjectRef{
			Group: c.APIGroup, Version: c.APIVersion, Kind: c.resource.Kind, Resource: c.Resource, Namespace: c.Namespace, Name: c.Name, UID: old.GetUID(),
		},
	}
	if next == nil {
		sent.Operation = wire.Delete
	}
	var response wire.Response
	switch isRecord := c.APIGroup == v1alpha1.Group; {
	case !isRecord && !filter.MayBeManaged(config.Default(), gitops.Write{Subject: gitops.Subject{Ref: sent.Object, Old: sent.Old}, New: sent.New}):
		return nil
	case c.GuardIsDown:
		return apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: connection refused", v1alpha1.ValidatingWebhook))
	case isRecord:
		response = c.signOff(old, next)
	default:
		response = c.evaluate(sent)
	}
	if c.warnings = response.Warnings; response.Denial != "" {
		return c.refusal(sent, response)
	}
	if response.Amended != nil {
		next.Object = response.Amended.Unstructured()
	}
	return nil
}

// refusal is what the API server makes of a denial.
func (c *call) refusal(sent *wire.Request, response wire.Response) error {
	encoded, err := response.Encode(sent)
	var answer admissionv1.AdmissionReview
	c.must(errors.Join(err, json.Unmarshal(encoded, &answer)))
	status := *answer.Response.Result
	status.Message = fmt.Sprintf("admission webhook %q denied the request: %s", v1alpha1.MutatingWebhook, status.Message)
	return &apierrors.StatusError{ErrStatus: status}
}

func (c *call) evaluate(sent *wire.Request) wire.Response {
	known := c.known()
	policy, err := builtInPolicy()
	c.must(err)
	plan, err := admission.Evaluate(c.http.Context(), admission.Mutate, sent, admission.Snapshot{
		Now: time.Now(), Cluster: known, Directory: actor.NewDirectory(known.Config), Filter: filter.New(known.Config, "gitonly-system", "gitonly"),
		Policy: policy, Windows: guardsView{c.Cluster}, Hasher: hasher, HandMadeRequest: true, PeopleSkipValidation: true,
		Authorize: func(_ context.Context, _ actor.User, verb, namespace string) (bool, error) {
			return c.user.May(verb, v1alpha1.ResourceBreakGlasses, namespace), nil
		},
	})
	c.must(err)
	if plan.Window != nil {
		c.apply(plan.Window.Record, plan.Window.Events...)
	}
	c.learn(sent.Object, plan.Evidence...)
	if plan.Audit != nil && plan.Window == nil {
		now := metav1.Now()
		c.storeRecord("AuditEntry", &v1alpha1.AuditEntry{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: c.Namespace, Name: fmt.Sprint("entry-", len(c.objects)), Labels: map[string]string{v1alpha1.LabelVerdict: string(plan.Audit.Verdict)},
			},
			Spec: *plan.Audit, Status: v1alpha1.Occurrences{Count: 1, FirstSeen: now, LastSeen: now},
		})
	}
	return plan.Response
}

func (c *call) signOff(old, next *object) wire.Response {
	stored, sent := c.asWindow(old), c.asWindow(next)
	stamped, err := signoff.Stamp(stored, sent.Status.Reviews, c.user.Name, time.Now())
	if err != nil {
		return wire.Response{Denial: "the sign-off is refused: " + strings.TrimSuffix(err.Error(), ".") + "."}
	}
	sent.Status.Reviews[len(sent.Status.Reviews)-1] = stamped
	return wire.Response{Amended: c.view(c.decode(c.encode(sent)))}
}
