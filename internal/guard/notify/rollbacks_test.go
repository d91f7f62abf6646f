package notify

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
)

func TestARollbackIsToldOfWithItsPlanOnceItHasEnded(t *testing.T) {
	plan := func(name string) *v1alpha1.RollbackPlan {
		return &v1alpha1.RollbackPlan{Steps: []v1alpha1.RollbackStep{{Action: v1alpha1.ActionDelete, Object: v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: name}}}}
	}
	record := &v1alpha1.BreakGlass{Spec: v1alpha1.BreakGlassSpec{
		Owner: &v1alpha1.OwnerRef{Engine: "Argo CD", Kind: "Application", Name: "shop"},
		Pause: &v1alpha1.Pause{Rollback: &v1alpha1.Rollback{By: "oncall", Sources: []v1alpha1.RollbackSource{{From: "2.0.0", To: "1.0.0"}}, Plan: plan("shown")}},
	}}
	record.Status.Rollback = &v1alpha1.RollbackStatus{Phase: v1alpha1.RollbackRunning, Plan: plan("rehearsed")}
	if messages := aboutRollbacks(record); len(messages) > 0 {
		t.Errorf("a rollback that is running gives %+v", messages)
	}
	record.Status.Rollback.Phase = v1alpha1.RollbackSucceeded
	const want = "2.0.0 -> 1.0.0 (Succeeded). The plan: delete ConfigMap shop/rehearsed"
	if messages := aboutRollbacks(record); len(messages) != 1 || !strings.HasSuffix(messages[0].Data.Text, want) || messages[0].Data.Plan != record.Status.Rollback.Plan {
		t.Errorf("got %+v", messages)
	}
}
