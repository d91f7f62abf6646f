package discard

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/internal/object/fields"
)

func TestOnlyTheDiscardedFieldsChangeHands(t *testing.T) {
	probe, timeout := fields.Of("spec", "probe"), fields.Of("spec", "limits", "timeout")
	entries := []entry{
		{Manager: "kubectl-edit", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:probe":{".":{},"f:path":{}},"f:restartedAt":{}}}`)},
		{Manager: "kubectl-patch", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:limits":{".":{},"f:timeout":{}},"f:probe":{"f:port":{}}}}`)},
		{Manager: dropper, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:leftOver":{}}}`)},
	}
	var got []string
	for _, e := range handOver(entries, "v1", []fields.Path{probe, timeout}, []fields.Path{probe}) {
		got = append(got, fmt.Sprintf("%s %s", e.Manager, e.FieldsV1.GetRawBytes()))
	}
	if want := []string{
		`kubectl-edit {"f:spec":{"f:restartedAt":{}}}`,
		`kubectl-gitonly {"f:spec":{"f:leftOver":{}}}`,
		`kubectl-gitonly-discard {"f:spec":{"f:probe":{".":{},"f:path":{},"f:port":{}}}}`,
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
