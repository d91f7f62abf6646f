package standin

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
)

const argoCDManager = "argocd-controller"

// argoCD stands in for the application controller, with annotation tracking. It reads no ignore rules.
type argoCD struct {
	*App
	serverSide bool
	// applied is each object as last applied, of which a server-side apply leaves no copy in the cluster.
	applied map[string]*Object
	// synced is the revision of the last full sync that succeeded.
	synced string
}

type fields = map[string]any

func (a *argoCD) owners(t cluster.T) Manifests {
	t.Helper()
	options := "CreateNamespace=true"
	if a.serverSide {
		options += ", ServerSideApply=true"
	}
	return Parse(t, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {namespace: %s, name: %q}
spec:
  project: default
  source: {repoURL: %q, path: %s, targetRevision: %s}
  destination: {server: "https://kubernetes.default.svc", namespace: %q}
  syncPolicy:
    automated: {prune: false, selfHeal: true}
    syncOptions: [%s]
`, ArgoCDNamespace, a.Name, a.RepoURL, Path, Branch, a.Namespace, options))
}

func (a *argoCD) mark(object *Object) {
	if isCRD(object) {
		return
	}
	app := a.Name
	if namespace := a.owner.GetNamespace(); namespace != ArgoCDNamespace {
		app = namespace + "_" + app
	}
	id := fmt.Sprintf("%s:%s/%s:%s/%s", app, object.GroupVersionKind().Group, object.GetKind(), cmp.Or(object.GetNamespace(), a.Namespace), object.GetName())
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{"argocd.argoproj.io/tracking-id": id}))
}

func (a *argoCD) apply(t cluster.T, desired *Object) error {
	t.Helper()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error { return a.applyOnce(t, desired.DeepCopy()) })
}

func (a *argoCD) applyOnce(t cluster.T, desired *Object) error {
	t.Helper()
	a.applied[identity(desired)] = desired.DeepCopy()
	if !a.serverSide && desired.GroupVersionKind().Group == rbacv1.GroupName {
		if err := a.reconcileRBAC(t, desired); err != nil {
			return err
		}
	}
	live, err := a.read(t, desired)
	if client.IgnoreNotFound(err) != nil {
		return err
	}

	switch {
	case a.serverSide:
		migration := takeOver(t, live, argoCDManager, func(manager string) bool { return manager == "kubectl-client-side-apply" })
		if err := applyOperations(t, a.client, live, migration); err != nil {
			return err
		}
		return forceApply(t, a.client, desired, argoCDManager)
	case apierrors.IsNotFound(err):
		return a.client.Create(t.Context(), withLastApplied(t, desired), client.FieldOwner(argoCDManager))
	default:
		kind, patch := threeWayPatch(t, lastApplied(live), withLastApplied(t, desired), live)
		if string(patch) == "{}" {
			return nil
		}
		return a.client.Patch(t.Context(), live, client.RawPatch(kind, patch), client.FieldOwner(argoCDManager))
	}
}

func lastApplied(live *Object) []byte {
	return []byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
}

// reconcileRBAC is kubectl auth reconcile, which Argo CD runs first, under its binary's name as the field manager.
func (a *argoCD) reconcileRBAC(t cluster.T, desired *Object) error {
	live, err := a.read(t, desired)
	if apierrors.IsNotFound(err) {
		return a.client.Create(t.Context(), desired.DeepCopy())
	}
	if err != nil || equality.Semantic.DeepEqual(live.Object["rules"], desired.Object["rules"]) {
		return err
	}
	live.Object["rules"] = desired.Object["rules"]
	return a.client.Update(t.Context(), live)
}

func (a *argoCD) sync(t cluster.T) error {
	t.Helper()
	a.compare(t)
	err := a.operate(t, a.allDesired(t))
	if err == nil {
		a.synced = a.revision
	}
	return err
}

func (a *argoCD) selfHeal(t cluster.T) error {
	t.Helper()
	switch outOfSync := a.compare(t); {
	case len(outOfSync) == 0:
		return nil
	case a.synced != a.revision:
		return a.sync(t)
	default:
		return a.operate(t, outOfSync)
	}
}

func (a *argoCD) refresh(t cluster.T) {
	t.Helper()
	a.compare(t)
}

// operate runs a sync operation on some objects. It names its revision before it writes, and its result only afterwards.
func (a *argoCD) operate(t cluster.T, objects Manifests) error {
	t.Helper()
	operation := fields{"initiatedBy": fields{"automated": true}, "sync": fields{"revision": a.revision}}
	a.patchOwner(t, fields{"operation": operation, "status": fields{"operationState": nil}})
	a.setStatus(t, fields{"operationState": fields{"operation": operation, "phase": "Running", "startedAt": now()}})

	var refusals []error
	for _, desired := range objects {
		if err := a.apply(t, desired); err != nil {
			refusals = append(refusals, fmt.Errorf("%s could not apply %s: %w", a.Engine, Ref(desired), err))
			continue
		}
		if isCRD(desired) {
			WaitUntilServed(t, a.client, desired)
		}
		if !a.deployed.has(desired) {
			a.deployed = append(a.deployed, desired)
		}
	}

	state := fields{"phase": "Succeeded", "finishedAt": now(), "syncResult": fields{"revision": a.revision}}
	err := errors.Join(refusals...)
	if err != nil {
		state["phase"], state["message"] = "Failed", "one or more objects failed to apply, reason: "+err.Error()
	}
	a.patchOwner(t, fields{"operation": nil, "status": fields{"operationState": state}})
	a.compare(t)
	return err
}

// compare writes to the status how the cluster differs from Git, and returns what differs.
func (a *argoCD) compare(t cluster.T) (outOfSync Manifests) {
	t.Helper()
	var resources []fields
	overall := "Synced"
	list := func(object *Object, status string) fields {
		kind := object.GroupVersionKind()
		resource := fields{"version": kind.Version, "kind": kind.Kind, "name": object.GetName(), "status": status}
		for key, value := range map[string]string{"group": kind.Group, "namespace": object.GetNamespace()} {
			if value != "" {
				resource[key] = value
			}
		}
		resources = append(resources, resource)
		return resource
	}

	desired := a.allDesired(t)
	for _, object := range desired {
		if a.inSync(t, object) {
			list(object, "Synced")
			continue
		}
		overall, outOfSync = "OutOfSync", append(outOfSync, object)
		list(object, overall)
	}
	for _, object := range a.leftovers(desired) {
		if _, err := a.read(t, object); err == nil {
			overall = "OutOfSync"
			list(object, overall)["requiresPruning"] = true
		}
	}

	spec, _ := a.owner.Object["spec"].(fields)
	a.setStatus(t, fields{
		"controllerNamespace": ArgoCDNamespace,
		"reconciledAt":        now(),
		"resources":           resources,
		"sync": fields{
			"status":     overall,
			"revision":   a.revision,
			"comparedTo": fields{"source": spec["source"], "destination": spec["destination"]},
		},
	})
	return outOfSync
}

// inSync reports whether an apply would change nothing. So a field that Git never set goes unnoticed.
func (a *argoCD) inSync(t cluster.T, desired *Object) bool {
	t.Helper()
	live, err := a.read(t, desired)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return false
	}
	cluster.Must(t, err)
	var before []byte
	if applied := a.applied[identity(desired)]; applied != nil {
		before = toJSON(t, applied)
	}
	_, patch := threeWayPatch(t, before, desired, live)
	return sameContent(t, live, merge(t, live, patch))
}

// setStatus patches the Application itself, which has no status subresource.
func (a *argoCD) setStatus(t cluster.T, status fields) {
	t.Helper()
	a.patchOwner(t, fields{"status": status})
}

func (a *argoCD) patchOwner(t cluster.T, patch fields) {
	t.Helper()
	cluster.Must(t, a.client.Patch(t.Context(), a.owner.DeepCopy(), client.RawPatch(types.MergePatchType, toJSON(t, patch))))
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }
