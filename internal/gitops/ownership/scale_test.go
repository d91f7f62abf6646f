package ownership_test

import (
	"fmt"
	"testing"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
	"gitonly.dev/gitonly/internal/object/fields"
)

func TestAScaleIsAWriteToItsParent(t *testing.T) {
	cluster := ownershiptest.New(t,
		"{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}, spec: {replicas: 3}}",
		"{apiVersion: example.com/v1, kind: Queue, metadata: {namespace: shop, name: web}, spec: {workers: 3}}",
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: queues.example.com},
  spec: {names: {kind: Queue}, versions: [{name: v1, subresources: {scale: {specReplicasPath: .spec.workers}}}]}}`)
	for want, ref := range map[string]v1alpha1.ObjectRef{
		"Deployment spec.replicas 3 5, read":        {Group: "apps", Resource: "deployments"},
		"Queue spec.workers 3 5, read":              {Group: "example.com", Resource: "queues"},
		"StatefulSet spec.replicas 3 5, unreadable": {Group: "apps", Resource: "statefulsets"},
	} {
		ref.Version, ref.Kind, ref.Namespace, ref.Name = "v1", "Scale", "shop", "web"
		scaled, err := cluster.ScaleParent(t.Context(), ref, 3, 5)
		changes := fields.Diff(scaled.Old, scaled.New)
		if err != nil || len(changes) != 1 {
			t.Fatalf("%s: got %v, %v", want, changes, err)
		}
		read := map[bool]string{true: "read", false: "unreadable"}[scaled.Unreadable == nil]
		if got := fmt.Sprintf("%s %s %s %s, %s", scaled.Ref.Kind, changes[0].Path, changes[0].Old.Raw(), changes[0].New.Raw(), read); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnAutoscalerIsFromGitOnlyIfAnOwnerManagesIt(t *testing.T) {
	autoscaler := func(name, marks string) string {
		return "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: shop, name: " + name + ", labels: {" + marks +
			"}}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: " + name + "}}}"
	}
	cluster := ownershiptest.New(t, ownershiptest.FluxOwner("Kustomization", "shop_git_autoscaling_HorizontalPodAutoscaler"),
		autoscaler("git", ownershiptest.KustomizationLabels), autoscaler("dropped", ownershiptest.KustomizationLabels), autoscaler("hand", ""))
	for target, want := range map[string]ownership.Autoscaler{"git": {Name: "git", FromGit: true}, "dropped": {Name: "dropped"}, "hand": {Name: "hand"}, "none": {}} {
		if got := cluster.Autoscaler(t.Context(), v1alpha1.ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: target}); got != want {
			t.Errorf("%s: got %+v", target, got)
		}
	}
}
