package store

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
)

// storeWithNewWindow has a window that only etcd knows of.
func storeWithNewWindow(record *v1alpha1.BreakGlass) *Store {
	s := newStore(Options{}, toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, nil), toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, nil))
	s.lists.serve = func(_ context.Context, fresh freshness, calls []*call[struct{}, []metav1.PartialObjectMetadata]) {
		if fresh == consistent {
			answerAll(calls, []metav1.PartialObjectMetadata{{ObjectMeta: record.ObjectMeta}}, nil)
		}
	}
	s.gets.serve = func(_ context.Context, _ client.ObjectKey, calls []*call[struct{}, *v1alpha1.BreakGlass]) {
		answerAll(calls, record, nil)
	}
	return s
}

func TestEtcdIsListedOnlyForAWindowThatIsExpected(t *testing.T) {
	now := time.Now()
	owner := &v1alpha1.OwnerRef{Kind: "Kustomization", Namespace: "flux-system", Name: "shop"}
	record := breakglass.New(v1alpha1.ScopeOwner, v1alpha1.ObjectRef{Kind: "Deployment", Name: "other", UID: "other"}, owner, "1")
	record.Spec.ExpiresAt = metav1.NewTime(now.Add(time.Hour))

	for _, expected := range []bool{true, false} {
		view, err := storeWithNewWindow(record).Refresh(t.Context(), breakglass.View{Object: checkout, Owner: owner, Now: now, ExpectsWindow: expected})
		if found := view.Holding(owner); err != nil || found != expected {
			t.Errorf("with ExpectsWindow %t, the window was found: %t, with error %v", expected, found, err)
		}
	}
}
