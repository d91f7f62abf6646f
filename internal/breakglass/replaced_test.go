package breakglass_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass"
	"gitonly.dev/gitonly/internal/object/handedit"
)

func applyAfter(record *v1alpha1.BreakGlass, elapsed time.Duration, events ...breakglass.Event) (*v1alpha1.BreakGlass, error) {
	return breakglass.Apply(record, breakglass.Context{Now: start.Add(elapsed), Hasher: handedit.NewHasher(nil)}, events...)
}

func windowOnCheckout(t *testing.T, events ...breakglass.Event) *v1alpha1.BreakGlass {
	t.Helper()
	opening := breakglass.Granted{Grant: v1alpha1.Grant{By: "oncall", At: metav1.NewTime(start), Until: metav1.NewTime(start.Add(time.Hour))}}
	record, err := applyAfter(breakglass.New(v1alpha1.ScopeObject, checkout, nil, "1"), 0, append([]breakglass.Event{opening}, events...)...)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func TestAWindowWaitsAMomentForAReplacementAndThenForgetsTheDeletedObject(t *testing.T) {
	deletion := v1alpha1.Change{Object: checkout, At: metav1.NewMicroTime(start), Evidence: v1alpha1.Evidence{Deleted: `{"spec":{}}`}}
	record := windowOnCheckout(t, breakglass.Changed{Changes: []v1alpha1.Change{deletion}})
	for elapsed, want := range map[time.Duration]struct{ open, keeps bool }{
		5 * time.Second: {true, true}, 15 * time.Second: {false, true}, 2 * time.Minute: {false, false},
	} {
		next, err := applyAfter(record, elapsed, breakglass.Missing{Object: checkout, At: start.Add(elapsed)})
		if err != nil {
			t.Fatal(err)
		}
		if open, keeps := next.OpenAt(start.Add(elapsed)), next.Status.Changes[0].Evidence.Deleted != ""; open != want.open || keeps != want.keeps {
			t.Errorf("after %s: open is %t and the object is kept: %t, want %+v", elapsed, open, keeps, want)
		}
	}
}

func TestAWindowRefusesACreateThatItCannotRecord(t *testing.T) {
	create := func(i int) breakglass.Event {
		return breakglass.CreationAdmitted{Object: v1alpha1.ObjectRef{Kind: "ConfigMap", Name: fmt.Sprint("new-", i)}, By: "oncall", At: metav1.NewTime(start)}
	}
	var creates []breakglass.Event
	for i := range 200 {
		creates = append(creates, create(i))
	}
	full := windowOnCheckout(t, creates...)
	if again, err := applyAfter(full, 0, create(7)); err != nil || len(again.Status.Created) != len(creates) {
		t.Errorf("a create that is tried again should take no more room: %v", err)
	}
	if _, err := applyAfter(full, 0, create(200)); err == nil {
		t.Error("a full record took one more")
	}
	if _, err := applyAfter(windowOnCheckout(t), 2*time.Hour, create(0)); err == nil {
		t.Error("a window that has ended took one")
	}
}
