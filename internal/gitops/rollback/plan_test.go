package rollback

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/fields/fieldstest"
)

var (
	claim    = v1alpha1.ObjectRef{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "orders"}
	settings = v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}
	checkout = v1alpha1.ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "checkout"}
)

func TestWhatBecomesOfADifference(t *testing.T) {
	const change, create, remove = v1alpha1.ActionChange, v1alpha1.ActionCreate, v1alpha1.ActionDelete
	prunes, deletesData := Rules{Prunes: true}, Rules{Prunes: true, DeleteData: true}
	for _, test := range []struct {
		treatment  Rules
		difference Difference
		want       string
	}{
		{prunes, Difference{Object: settings, Action: remove}, "delete ConfigMap shop/settings"},
		{Rules{}, Difference{Object: settings, Action: remove}, "keep ConfigMap shop/settings, which is not pruned"},
		{prunes, Difference{Object: settings, Action: remove, NeverPruned: true}, "keep ConfigMap shop/settings, which is not pruned"},
		{prunes, Difference{Object: claim, Action: remove, HoldsData: true}, "keep PersistentVolumeClaim shop/orders, which may hold data"},
		{Rules{DeleteData: true}, Difference{Object: claim, Action: remove, HoldsData: true}, "keep PersistentVolumeClaim shop/orders, which may hold data"},
		{deletesData, Difference{Object: claim, Action: remove, HoldsData: true}, "delete PersistentVolumeClaim shop/orders WITH ITS DATA"},
		{Rules{CanSkip: true}, Difference{Object: claim, Action: change}, "keep PersistentVolumeClaim shop/orders, which may hold data"},
		{Rules{}, Difference{Object: claim, Action: create, LeftGit: true}, "create PersistentVolumeClaim shop/orders"},
		{prunes, Difference{Object: claim, Action: create, LeftGit: true}, "create PersistentVolumeClaim shop/orders, which is DELETED WITH ITS DATA when the window ends"},
		{prunes, Difference{Object: checkout, Action: change, Before: []string{"app:2", "proxy:1"}, After: []string{"proxy:1", "app:1"}}, "change Deployment shop/checkout: app:2 -> app:1"},
		{prunes, Difference{Object: checkout, Action: create, After: []string{"me:hunter2@registry.example.com/app:1"}}, "create Deployment shop/checkout: (hidden)"},
	} {
		plan := NewPlan([]v1alpha1.RollbackStep{test.treatment.Step(test.difference)})
		if got := Lines(plan)[0]; got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
		if refused := CheckData(plan, false) != nil; refused != strings.Contains(test.want, "when the window ends") {
			t.Errorf("%s: refused is %v", test.want, refused)
		}
	}
}

func TestWhatAnOperatorActsOnMayHoldData(t *testing.T) {
	for kind, want := range map[string]bool{
		"postgresql.cnpg.io/Cluster": true, "argoproj.io/Application": true, "cluster.x-k8s.io/Cluster": true, "snapshot.storage.k8s.io/VolumeSnapshot": true,
		"apps/Deployment": false, "/Service": false, "storage.k8s.io/StorageClass": false, "gateway.networking.k8s.io/HTTPRoute": false,
	} {
		group, name, _ := strings.Cut(kind, "/")
		if got := MayHoldData(v1alpha1.ObjectRef{Group: group, Kind: name}); got != want {
			t.Errorf("%s: got %v", kind, got)
		}
	}
}

func TestALongPlanKeepsItsImagesItsDataAndEveryNamespace(t *testing.T) {
	steps := []v1alpha1.RollbackStep{
		{Action: v1alpha1.ActionDelete, Object: claim, Data: true},
		{Action: v1alpha1.ActionCreate, Object: v1alpha1.ObjectRef{Kind: "ClusterRoleBinding", Name: "admin"}},
		{Action: v1alpha1.ActionChange, Object: checkout, From: []string{"app:2"}, To: []string{"app:1"}},
	}
	for i := range 5000 {
		steps = append(steps, v1alpha1.RollbackStep{Action: v1alpha1.ActionChange, Object: v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: fmt.Sprint("page-", i)}})
	}
	plan, err := Parse(Format(NewPlan(steps)))
	if err != nil {
		t.Fatal(err)
	}
	if len(plan.Steps)+plan.More != len(steps) || IsWhole(plan) || plan.Steps[0].Object != checkout || Find(plan, claim) == nil || !slices.Equal(plan.Namespaces, []string{"", "shop"}) {
		t.Errorf("%d steps and %d more, to %q, starting with %v", len(plan.Steps), plan.More, plan.Namespaces, plan.Steps[0])
	}
}

func TestAPlanOfOnlyNamespacesDoesNotClaimThatNothingChanges(t *testing.T) {
	if plan, err := Parse(`{"namespaces": ["reports"]}`); err != nil || IsWhole(plan) || !slices.Equal(plan.Namespaces, []string{"reports"}) {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestAPlanThatCannotBeReadIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"all of it": "not a rollback's plan", `{"more": -1}`: "not a rollback's plan",
		`{"steps": [{"action": "Burn"}]}`: `"Burn" is not one of`, strings.Repeat(" ", 1<<16): "longer than",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}

func TestImagesAreFoundAtAnyDepth(t *testing.T) {
	job := fieldstest.YAML(t, "spec: {jobTemplate: {spec: {template: {spec: {initContainers: [{image: a}], containers: [{image: b}, {}]}}}}}")
	if got := Images(job, "containers", "initContainers"); !slices.Equal(got, []string{"b", "a"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheChartsPolicyHasTheSameKindsAndMessages(t *testing.T) {
	policy, err := os.ReadFile("../../../charts/gitonly/templates/rollback-limits.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range slices.Concat(storageKinds, Refusals, []string{".k8s.io", ".storage.k8s.io", statefulSet, LimitInForce}) {
		if !strings.Contains(string(policy), "'"+text+"'") && !strings.Contains(string(policy), "message: "+text+"\n") {
			t.Errorf("the policy lacks %q", text)
		}
	}
}
