// Package crdrules tells whether a custom resource's definition forbids an update. It runs the definition's
// transition rules, the CEL rules that mention oldSelf, with the API server's own validator.
package crdrules

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/client-go/kubernetes/scheme"

	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/irreversible"
)

// remembered is how long a compiled definition is used before it is read again.
const remembered = time.Minute

var definitions = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// Rules reads definitions as they are needed. It is safe for concurrent use.
type Rules struct {
	reader   ownership.Reader
	compiled *cache.LRUExpireCache
}

// NewRules reads through a reader.
func NewRules(reader ownership.Reader) *Rules {
	return &Rules{reader: reader, compiled: cache.NewLRUExpireCache(16)}
}

// compiled has a nil validator if the version has no transition rule.
type compiled struct {
	schema    *structuralschema.Structural
	validator *cel.Validator
}

// Refuses reports whether a transition rule fails for an update.
func (r *Rules) Refuses(ctx context.Context, update irreversible.Update) (bool, error) {
	object := update.Object
	if scheme.Scheme.IsGroupRegistered(object.Group) {
		return false, nil
	}
	resource := schema.GroupVersionResource{Group: object.Group, Version: object.Version, Resource: object.Resource}
	cached, _ := r.compiled.Get(resource)
	rules, known := cached.(compiled)
	if !known {
		var err error
		if rules, err = r.compile(ctx, resource); err != nil {
			return false, fmt.Errorf("reading the validation rules of %s: %w", resource.GroupResource(), err)
		}
		r.compiled.Add(resource, rules, remembered)
	}
	if rules.validator == nil {
		return false, nil
	}

	updated := runtime.DeepCopyJSON(update.Stored)
	update.Path.Set(updated, runtime.DeepCopyJSONValue(update.To), 0)
	failures := func(old map[string]any) int {
		errs, _ := rules.validator.Validate(ctx, nil, rules.schema, updated, old, celconfig.RuntimeCELCostBudget)
		return len(errs)
	}
	// The update changes one field alone, which other rules may refuse whatever the old object is.
	return failures(update.Stored) > failures(updated), nil
}

func (r *Rules) compile(ctx context.Context, resource schema.GroupVersionResource) (rules compiled, err error) {
	definition, err := r.reader.Read(ctx, definitions, "", resource.GroupResource().String())
	if apierrors.IsNotFound(err) {
		return rules, nil // An aggregated API has no definition.
	} else if err != nil {
		return rules, err
	}
	for version := range definition.Get("spec", "versions").Items() {
		text := version.Get("schema", "openAPIV3Schema")
		if version.Get("name").Text() != resource.Version || !strings.Contains(text.Raw(), "oldSelf") {
			continue
		}
		var (
			external apiextensionsv1.JSONSchemaProps
			internal apiextensions.JSONSchemaProps
		)
		if err := text.Into(&external); err != nil {
			return rules, err
		}
		if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil); err != nil {
			return rules, err
		}
		if rules.schema, err = structuralschema.NewStructural(&internal); err != nil {
			return rules, err
		}
		rules.validator = cel.NewValidator(rules.schema, true, celconfig.PerCallLimit)
	}
	return rules, nil
}
