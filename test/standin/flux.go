package standin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
)

const (
	fluxManager = "kustomize-controller"
	fluxPrefix  = "kustomize.toolkit.fluxcd.io/"
)

// flux stands in for kustomize-controller. It honours the per-object opt-outs, but reads no ignore rules.
type flux struct{ *App }

func (f *flux) owners(t cluster.T) Manifests {
	t.Helper()
	return Parse(t, fmt.Sprintf(`
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {namespace: %[1]s, name: %[2]q}
spec:
  interval: 10m
  path: ./%[3]s
  prune: true
  sourceRef: {kind: GitRepository, name: %[2]q}
  targetNamespace: %[4]q
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: %[1]s, name: %[2]q}
spec:
  interval: 1m
  url: %[5]q
  ref: {branch: %[6]s}
`, FluxNamespace, f.Name, Path, f.Namespace, f.RepoURL, Branch))
}

func (f *flux) mark(object *Object) {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{fluxPrefix + "name": f.Name, fluxPrefix + "namespace": f.owner.GetNamespace()}))
}

func (f *flux) apply(t cluster.T, desired *Object) error {
	t.Helper()
	return f.applyStage(t, Manifests{desired})
}

// applyStage dry-runs every object before it applies any, so one refusal stops them all.
func (f *flux) applyStage(t cluster.T, stage Manifests) error {
	t.Helper()
	var drifted Manifests
	for _, desired := range stage {
		differs, err := f.plan(t, desired)
		if err != nil {
			return fmt.Errorf("%s %w", Ref(desired), err)
		}
		if differs {
			drifted = append(drifted, desired)
		}
	}
	for _, desired := range drifted {
		if err := forceApply(t, f.client, desired.DeepCopy(), fluxManager); err != nil {
			return fmt.Errorf("%s apply failed: %w", Ref(desired), err)
		}
		if isCRD(desired) {
			WaitUntilServed(t, f.client, desired)
		}
	}
	return nil
}

// plan reports whether an object needs applying. It is not free of effects: it takes kubectl's
// fields over, and under force it deletes an object that cannot be changed.
func (f *flux) plan(t cluster.T, desired *Object) (bool, error) {
	t.Helper()
	live, err := f.read(t, desired)
	if client.IgnoreNotFound(err) != nil {
		return false, err
	}
	exists := !apierrors.IsNotFound(err)
	if hasSetting("reconcile", "disabled", desired, live) || hasSetting("ssa", "Ignore", desired, live) || exists && hasSetting("ssa", "IfNotPresent", desired) {
		return false, nil
	}

	predicted := desired.DeepCopy()
	err = forceApply(t, f.client, predicted, fluxManager, client.DryRunAll)
	forced := Field(f.owner, "spec", "force") == "true" || hasSetting("force", "enabled", desired, live)
	if exists && forced && looksImmutable(err) {
		if err := f.deleteAndWait(t, live); err != nil {
			return false, fmt.Errorf("immutable field detected, failed to delete object: %w", err)
		}
		return f.plan(t, desired)
	}
	if err != nil {
		return false, fmt.Errorf("dry-run failed: %w", err)
	}

	var cleanup []operation
	if !hasSetting("ssa", "Merge", desired, live) {
		cleanup = takeOver(t, live, fluxManager, func(manager string) bool {
			return strings.HasPrefix(manager, "kubectl") || manager == "before-first-apply"
		})
		if len(lastApplied(live)) > 0 {
			cleanup = append(cleanup, operation{Op: "remove", Path: "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration"})
		}
	}
	if err := applyOperations(t, f.client, live, cleanup); err != nil {
		return false, fmt.Errorf("metadata.managedFields cleanup failed: %w", err)
	}
	return !exists || len(cleanup) > 0 || !sameContent(t, live, predicted), nil
}

// looksImmutable is as broad as Flux's own test: any invalid value counts.
func looksImmutable(err error) bool {
	return err != nil && (apierrors.IsConflict(err) || apierrors.IsInvalid(err) ||
		strings.Contains(err.Error(), "is immutable") || strings.Contains(err.Error(), "immutable field"))
}

func (f *flux) deleteAndWait(t cluster.T, live *Object) error {
	t.Helper()
	if err := f.client.Delete(t.Context(), live, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
		return err
	}
	return wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, cluster.Patience, true, func(context.Context) (bool, error) {
		_, err := f.read(t, live)
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}

func hasSetting(key, value string, objects ...*Object) bool {
	return slices.ContainsFunc(objects, func(object *Object) bool {
		return strings.EqualFold(object.GetLabels()[fluxPrefix+key], value) || strings.EqualFold(object.GetAnnotations()[fluxPrefix+key], value)
	})
}

func (f *flux) sync(t cluster.T) error {
	t.Helper()
	f.refresh(t)
	owner := f.Owner(t)
	ready := func(status, reason, message string) []fields {
		return []fields{{
			"type": "Ready", "status": status, "reason": reason, "message": message,
			"observedGeneration": owner.GetGeneration(), "lastTransitionTime": now(),
		}}
	}
	f.setStatus(t, owner, fields{
		"conditions":            ready("Unknown", "Progressing", "Reconciliation in progress"),
		"lastAttemptedRevision": f.sourceRevision(),
	})

	desired := f.allDesired(t)
	definitions := slices.DeleteFunc(slices.Clone(desired), func(object *Object) bool { return !isCRD(object) && object.GetKind() != "Namespace" })
	for _, stage := range []Manifests{definitions, slices.DeleteFunc(slices.Clone(desired), definitions.has)} {
		if err := f.applyStage(t, stage); err != nil {
			f.setStatus(t, owner, fields{"conditions": ready("False", "ReconciliationFailed", err.Error())})
			return err
		}
	}
	f.prune(t, f.leftovers(desired))
	f.deployed = desired

	inventory := make([]fields, len(desired))
	for i, object := range desired {
		kind := object.GroupVersionKind()
		id := []string{object.GetNamespace(), strings.ReplaceAll(object.GetName(), ":", "__"), kind.Group, kind.Kind}
		inventory[i] = fields{"id": strings.Join(id, "_"), "v": kind.Version}
	}
	f.setStatus(t, owner, fields{
		"conditions":          ready("True", "ReconciliationSucceeded", "Applied revision: "+f.sourceRevision()),
		"inventory":           fields{"entries": inventory},
		"lastAppliedRevision": f.sourceRevision(),
		"observedGeneration":  owner.GetGeneration(),
	})
	return nil
}

func (f *flux) prune(t cluster.T, leftovers Manifests) {
	t.Helper()
	if spec, _ := f.owner.Object["spec"].(fields); spec["prune"] != true {
		return
	}
	for _, object := range leftovers {
		live, err := f.read(t, object)
		if err == nil && !hasSetting("prune", "disabled", live) && !hasSetting("reconcile", "disabled", live) {
			err = f.client.Delete(t.Context(), live)
		}
		cluster.Must(t, client.IgnoreNotFound(err))
	}
}

func (f *flux) selfHeal(t cluster.T) error {
	t.Helper()
	return f.sync(t)
}

// refresh is source-controller's part.
func (f *flux) refresh(t cluster.T) {
	t.Helper()
	f.setStatus(t, f.owners(t).Get(t, "GitRepository/"+f.Name), fields{"artifact": fields{"revision": f.sourceRevision()}})
}

func (f *flux) sourceRevision() string { return Branch + "@sha1:" + f.revision }

func (f *flux) setStatus(t cluster.T, object *Object, status fields) {
	t.Helper()
	patch := client.RawPatch(types.MergePatchType, toJSON(t, fields{"status": status}))
	cluster.Must(t, f.client.Status().Patch(t.Context(), object.DeepCopy(), patch))
}
