package admission

import (
	"context"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/admission/wire"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
	"gitonly.dev/gitonly/internal/object/fields"
)

func TestADeletionWhoseListsFail(t *testing.T) {
	evaluate := func(ctx context.Context, stage Stage, object string) (Plan, error) {
		cluster, snapshot := ownershiptest.New(t, ownershiptest.FluxOwner("Kustomization", "_data__Namespace")), snapshotWith(t, &lagging{})
		cluster.Broken, snapshot.Cluster = []string{"configmaps"}, cluster.Cluster
		subject := ownershiptest.Subject(t, object)
		return Evaluate(ctx, stage, &wire.Request{Operation: wire.Delete, User: actor.User{Name: developer}, Object: subject.Ref, Old: subject.Old, New: fields.NewObject(nil)}, snapshot)
	}
	const scratch = "{apiVersion: v1, kind: Namespace, metadata: {name: scratch}}"
	for _, stage := range []Stage{Mutate, Validate} {
		for object, says := range map[string]string{
			scratch: "could not list",
			"{apiVersion: project.openshift.io/v1, kind: Project, metadata: {name: scratch}}":                                                                               "could not list",
			"{apiVersion: v1, kind: Namespace, metadata: {name: data, labels: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent, " + ownershiptest.KustomizationLabels + "}}}": "flux-system/shop",
		} {
			if plan, err := evaluate(t.Context(), stage, object); !strings.Contains(plan.Response.Denial, says) || !strings.Contains(plan.Response.Denial, "Emergency:") {
				t.Errorf("%s of %s: got %q, %v", stage, object, plan.Response.Denial, err)
			}
		}
	}

	hungUp, cancel := context.WithCancel(t.Context())
	cancel()
	if plan, err := evaluate(hungUp, Mutate, scratch); err == nil || plan.Audit != nil {
		t.Errorf("a denial that nobody hears is recorded: %+v", plan.Audit)
	}
}
