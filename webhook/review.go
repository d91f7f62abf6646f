package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission"
	"gitonly.dev/gitonly/internal/admission/policy"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/parts"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Offline judges saved reviews with no cluster.
type Offline struct {
	Config *config.Config
	// Permitted says that the user has the verbs use and configure.
	Permitted bool
	Now       time.Time

	saved savedObjects
}

// AddObjects reads what the guard would find in the cluster, such as owners, a scale's parent, or
// BreakGlass records, from YAML or JSON as `kubectl get` prints it.
func (o *Offline) AddObjects(manifests io.Reader) error {
	for decoder := yaml.NewYAMLOrJSONDecoder(manifests, 4096); ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		value, _ := jsonview.Parse(string(document)) // It is nil for an empty document.
		if items := value.Get("items"); items.IsList() {
			for item := range items.Items() {
				o.saved = append(o.saved, fields.NewObject(item))
			}
		} else if value != nil {
			o.saved = append(o.saved, fields.NewObject(value))
		}
	}
}

// Review returns the facts and the verdict for an AdmissionReview, as JSON.
func (o *Offline) Review(ctx context.Context, body []byte) (explanation []byte, allowed bool, err error) {
	file := string(bytes.TrimPrefix(body, []byte("\ufeff")))
	request, err := wire.Parse(file)
	if err != nil {
		return nil, false, err
	}
	// A file from `kubectl gitonly capture` brings objects of its own. Those that the user gave take their place.
	whole, _ := jsonview.Parse(file) // It has just been parsed.
	saved := slices.Clone(o.saved)
	for object := range whole.Get("objects").Items() {
		saved = append(saved, fields.NewObject(object))
	}
	offline := &guard{
		catalog: catalog.New(), reader: saved, windows: saved, hasher: handedit.NewHasher(nil),
		authorize: func(context.Context, actor.User, string, string) (bool, error) { return o.Permitted, nil },
	}
	kinds := ownership.Kinds()
	for _, object := range slices.Backward(saved) {
		offline.catalog.Add(kinds, object)
	}
	if err := offline.configure(ctx, o.Config); err != nil {
		return nil, false, err
	}
	snapshot := offline.snapshot(o.Now)
	snapshot.HandMadeRequest = whole.Get("objects") == nil
	plan, err := admission.Evaluate(ctx, admission.Mutate, request, snapshot)
	if err != nil {
		return nil, false, fmt.Errorf("judging %s: %w", request.Object, err)
	}
	explained := explanationOf(plan)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(explained)
	return text.Bytes(), explained.Allowed, err
}

// reviewOutput is the JSON that `gitonly review` prints.
type reviewOutput struct {
	// Input is what policies get. It is absent if none is asked.
	Input    *policy.Input   `json:"input,omitempty"`
	Decision policy.Decision `json:"decision"`
	Allowed  bool            `json:"allowed"`
	// Message is the denial, or says why no policy is asked.
	Message  string   `json:"message,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

func explanationOf(plan admission.Plan) reviewOutput {
	output := reviewOutput{
		Input: plan.Input, Decision: plan.Decision, Allowed: plan.Response.Denial == "",
		Message: cmp.Or(plan.Response.Denial, plan.NotJudged), Warnings: plan.Response.Warnings,
	}
	if plan.Input == nil {
		output.Decision = policy.Decision{Verdict: policy.Passed, Objections: []policy.Rule{}, Concerns: []policy.Rule{}}
	}
	return output
}

// savedObjects stands in for the API server.
type savedObjects []*fields.Object

func (s savedObjects) Read(_ context.Context, resource schema.GroupVersionResource, namespace, name string) (*fields.Object, error) {
	for _, object := range s {
		plural, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(object.Get("apiVersion").Text(), object.Get("kind").Text()))
		metadata := object.Get("metadata")
		if plural.GroupResource() == resource.GroupResource() && metadata.Get("namespace").Text() == namespace && metadata.Get("name").Text() == name {
			return object, nil
		}
	}
	return nil, apierrors.NewNotFound(resource.GroupResource(), name)
}

func (s savedObjects) Cached(object v1alpha1.ObjectRef, now time.Time) breakglass.View {
	view, savedParts := breakglass.View{Object: object, Now: now}, parts.Set{}
	for _, saved := range s {
		if part := (&v1alpha1.BreakGlassPart{}); saved.Get("kind").Text() == "BreakGlassPart" && saved.Into(part) == nil {
			savedParts.Add(part)
		}
	}
	for _, saved := range s {
		record := &v1alpha1.BreakGlass{}
		if saved.Get("kind").Text() == "BreakGlass" && saved.Into(record) == nil && len(record.Spec.Grants) > 0 {
			view.Records = append(view.Records, parts.Whole(record, savedParts))
		}
	}
	return view
}

func (savedObjects) Refresh(_ context.Context, cached breakglass.View) (breakglass.View, error) {
	return cached, nil
}
