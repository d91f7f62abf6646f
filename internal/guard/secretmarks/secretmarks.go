// Package secretmarks tells whether a namespace has a Secret with an engine's mark, although the guard may read no Secret.
//
// The API server looks for it. The chart's admission policy secret-marks has a namespace's Secrets as its parameters, and refuses
// one dry run of the guard's if any of them is marked.
package secretmarks

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
)

// Source is the guard's ownership.Searcher.
type Source struct {
	*catalog.Source

	Client client.Writer
}

// Visit never shows a Secret. A namespace's Secrets count as none if none is marked, and are otherwise Forbidden.
func (s Source) Visit(ctx context.Context, kind v1alpha1.ObjectRef, visit func(*fields.Object) bool) error {
	if !kind.IsSecret() || kind.Namespace == "" {
		return s.Source.Visit(ctx, kind, visit)
	}
	return s.Client.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: kind.Namespace, GenerateName: "gitonly-", Labels: map[string]string{v1alpha1.Group + "/asks-for": "secret-marks"}},
		InvolvedObject: corev1.ObjectReference{Namespace: kind.Namespace},
	}, client.DryRunAll)
}
