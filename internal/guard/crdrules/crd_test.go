package crdrules_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/guard/crdrules"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
	"gitonly.dev/gitonly/internal/object/irreversible"
)

const definition = `
spec:
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - rule: "!has(oldSelf.owner) || has(self.owner)"
            - rule: "self.low <= self.high"
            properties:
              owner: {type: string}
              low: {type: integer}
              high: {type: integer}
              size:
                type: string
                maxLength: 20
                x-kubernetes-validations: [{rule: "!quantity(self).isLessThan(quantity(oldSelf))"}]
`

type oneDefinition struct {
	*fields.Object

	reads int
}

func (d *oneDefinition) Read(context.Context, schema.GroupVersionResource, string, string) (*fields.Object, error) {
	d.reads++
	return d.Object, nil
}

func TestOnlyATransitionRuleMakesAChangeOneWay(t *testing.T) {
	reader := &oneDefinition{Object: fieldstest.YAML(t, definition)}
	rules := crdrules.NewRules(reader)
	for _, test := range []struct {
		field   string
		to      any
		refused bool
	}{
		{"size", "1Gi", true}, {"size", "3Gi", false}, {"owner", nil, true}, {"owner", "another", false}, {"high", int64(1), false},
	} {
		got, err := rules.Refuses(t.Context(), irreversible.Update{
			Object: v1alpha1.ObjectRef{Group: "example.com", Version: "v1", Resource: "databases"},
			Stored: fieldstest.YAML(t, "spec: {size: 2Gi, owner: shop, low: 5, high: 9}").Unstructured(), Path: fields.Of("spec", test.field), To: test.to,
		})
		if err != nil || got != test.refused {
			t.Errorf("setting %s to %v is refused: %v, %v", test.field, test.to, got, err)
		}
	}
	if reader.reads != 1 {
		t.Errorf("the definition was read %d times", reader.reads)
	}
}
