package standin

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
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
`, FluxNamespace, f.Name, Path, f.Namespace, RepoURL, Branch))
}

func (f *flux) mark(object *Object) {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{fluxPrefix + "name": f.Name, fluxPrefix + "namespace": f.owner.GetNamespace()}))
}

func (f *flux) apply(t cluster.T, desired *Object) error {
	t.Helper()
	live, err := f.read(t, desired)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	exists := !apierrors.IsNotFound(err)
	if hasSetting("reconcile", "disabled", desired, live) || hasSetting("ssa", "Ignore", desired, live) || exists && hasSetting("ssa", "IfNotPresent", desired) {
		return nil
	}

	predicted := desired.DeepCopy()
	if err := forceApply(t, f.client, predicted, fluxManager, client.DryRunAll); err != nil {
		return fmt.Errorf("dry run: %w", err)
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
		return fmt.Errorf("taking over kubectl's fields: %w", err)
	}
	if exists && len(cleanup) == 0 && sameContent(t, live, predicted) {
		return nil
	}
	return forceApply(t, f.client, desired, fluxManager)
}

func hasSetting(key, value string, objects ...*Object) bool {
	return slices.ContainsFunc(objects, func(object *Object) bool {
		return strings.EqualFold(object.GetLabels()[fluxPrefix+key], value) || strings.EqualFold(object.GetAnnotations()[fluxPrefix+key], value)
	})
}

func (f *flux) sync(t cluster.T) {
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
	f.applyAll(t, desired)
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

func (f *flux) selfHeal(t cluster.T) {
	t.Helper()
	f.Sync(t)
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
