package store

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/breakglass/parts"
)

// apiServer has one window, and counts how often a part is read. It refuses to create any.
type apiServer struct {
	client.Client

	head      *v1alpha1.BreakGlass
	parts     parts.Set
	partsRead int
}

func (a *apiServer) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	switch into := into.(type) {
	case *v1alpha1.BreakGlass:
		a.head.DeepCopyInto(into)
	case *v1alpha1.BreakGlassPart:
		a.partsRead++
		a.parts[key].DeepCopyInto(into)
	}
	return nil
}

func (*apiServer) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (*apiServer) Create(context.Context, client.Object, ...client.CreateOption) error {
	return errors.New("exceeded quota")
}

func (a *apiServer) Update(_ context.Context, record client.Object, _ ...client.UpdateOption) error {
	a.head, _ = record.(*v1alpha1.BreakGlass)
	return nil
}

func fixOf(number int) v1alpha1.Change {
	name := fmt.Sprint("settings-", number)
	return v1alpha1.Change{
		Object: v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: name, UID: types.UID(name)},
		Steps:  []string{"f:data", "f:key"}, Outcome: v1alpha1.OutcomeHeld, Cause: v1alpha1.CauseWindowOpen,
	}
}

// storeWithFixes has an open window in the API server and in its cache.
func storeWithFixes(t *testing.T, fixes int) (*Store, *apiServer) {
	t.Helper()
	head := breakglass.New(v1alpha1.ScopeNamespace, v1alpha1.ObjectRef{Kind: "Namespace", Name: "shop", UID: "shop"}, nil, "1")
	head.Spec.Grants, head.Spec.ExpiresAt, head.Status.State = []v1alpha1.Grant{{}}, metav1.NewTime(time.Now().Add(time.Hour)), v1alpha1.StateOpen
	for i := range fixes {
		head.Status.Changes = append(head.Status.Changes, fixOf(i))
	}
	head, shed := parts.Shed(head)
	api := &apiServer{head: head, parts: parts.Set{}}
	heads, ofParts := toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, headIndexes()), toolscache.NewIndexer(toolscache.MetaNamespaceKeyFunc, changeIndexes())
	err := heads.Add(head)
	for _, part := range shed {
		api.parts.Add(part)
		err = errors.Join(err, ofParts.Add(part))
	}
	if err != nil {
		t.Fatal(err)
	}
	notRollingOut := func(context.Context) (bool, error) { return false, nil }
	return newStore(Options{Live: api, Archive: &Archive{}, RollingOut: notRollingOut}, heads, ofParts), api
}

func TestARequestReadsOnlyThePartsWithChangesToItsObject(t *testing.T) {
	for object, want := range map[int]struct{ partsRead, pending int }{7: {1, 1}, 999: {0, 1}, 1000: {0, 0}} {
		s, api := storeWithFixes(t, 1000)
		cached := s.Cached(fixOf(object).Object, time.Now())
		live, err := s.Refresh(t.Context(), cached)
		if err != nil || api.partsRead != want.partsRead || len(cached.Pending()) != want.pending || len(live.Pending()) != want.pending {
			t.Errorf("object %d: %d parts read, %d changes cached and %d live, want %+v: %v", object, api.partsRead, len(cached.Pending()), len(live.Pending()), want, err)
		}
		if record := live.Records[0]; len(record.Status.Changes) > 9 || record.Outstanding() != 1000 {
			t.Errorf("object %d: the view has %d changes, and counts %d", object, len(record.Status.Changes), record.Outstanding())
		}
	}
}

func TestAFixIsRecordedAlthoughNoPartCanBeMade(t *testing.T) {
	s, api := storeWithFixes(t, 32)
	var told error
	s.options.OnError = func(err error) { told = err }
	_, err := s.Write(t.Context(), api.head, nil, breakglass.Changed{Changes: []v1alpha1.Change{fixOf(32)}})
	if err != nil || told == nil || len(api.head.Status.Changes) != 33 || len(api.head.Status.Parts) > 0 {
		t.Errorf("the head has %d changes and %d parts. The write gave %v, and the log has %v", len(api.head.Status.Changes), len(api.head.Status.Parts), err, told)
	}
}
