//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/text/plain"
	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// BenchmarkDrift scans a cluster with no guard, in which every Deployment has been restarted by hand, and one of each app edited.
func BenchmarkDrift(b *testing.B) {
	const apps, objectsEach = 100, 100
	c := clusterWithDrift(b, apps, objectsEach)
	kinds := strings.Fields(c.Admin.Kubectl(b, "api-resources", "--verbs=list,create", "-o", "name").Must(b).Stdout)
	kinds = slices.DeleteFunc(kinds, func(kind string) bool {
		resource, _, _ := strings.Cut(kind, ".")
		return slices.Contains([]string{"events", "leases", "endpoints", "endpointslices", "replicasets", "controllerrevisions"}, resource)
	})
	var peak int64
	scan, get := interleaved(b, 5, func() error {
		command := exec.CommandContext(b.Context(), cluster.PluginBinary(b), "drift", "-A", "-o", "json")
		var progress strings.Builder
		command.Env, command.Stderr = c.Admin.Env(), &progress
		printed, err := command.Output()
		var list drift.List
		if err != nil || json.Unmarshal(printed, &list) != nil || len(list.Items) != apps || list.Counts.Managed != apps*objectsEach {
			return fmt.Errorf("%d findings and %+v, after %s: %w", len(list.Items), list.Counts, &progress, err)
		}
		if !strings.HasPrefix(progress.String(), "Reading the whole cluster") {
			return fmt.Errorf("no progress was shown: %s", &progress)
		}
		peak = max(peak, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		return nil
	}, func() error { return c.Admin.Kubectl(b, "get", "-A", strings.Join(kinds, ",")).Err() })

	what := fmt.Sprintf("drift -A: %d objects", apps*objectsEach)
	results.ratio(what, scan, "kubectl get", get, 2)
	results.amount(what+", peak memory", float64(peak)/1024, " MiB", 200)
}

// clusterWithDrift has no guard.
func clusterWithDrift(b *testing.B, apps, objectsEach int) *cluster.Cluster {
	b.Helper()
	c := cluster.Start(b, cluster.Options{})
	standin.InstallCRDs(b, c, "argoproj.io")
	c.CreateNamespace(b, standin.ArgoCDNamespace)
	var filling errgroup.Group
	filling.SetLimit(atOnce)
	for i := range apps {
		filling.Go(func() error {
			return cluster.Try(b, func(t cluster.T) { deployWithDrift(t, c, fmt.Sprint("team-", i), objectsEach) })
		})
	}
	cluster.Must(b, filling.Wait())
	return c
}

// deployWithDrift writes an app's objects as a client-side sync of Argo CD leaves them.
func deployWithDrift(t cluster.T, c *cluster.Cluster, name string, count int) {
	t.Helper()
	c.CreateNamespace(t, name)
	app := application(name, count)
	cluster.Must(t, c.Client.Create(t.Context(), app))

	templates := standin.Shop(t, name).With(t, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: checkout}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: checkout}, spec: {defaultBackend: {service: {name: checkout, port: {number: 80}}}}}`).
		Patch(t, "Service/checkout", "spec: {clusterIP: None}") // The cluster has few addresses.
	resources, _ := fields.Of("status", "resources").Get(app.Object)
	for i, resource := range resources.([]any) {
		listed := resource.(map[string]any)
		object := templates.Get(t, fmt.Sprint(listed["kind"], "/checkout")).DeepCopy()
		object.SetNamespace(name)
		object.SetName(fmt.Sprint(listed["name"]))
		mark := fmt.Sprintf("%s:%s/%s:%[1]s/%[4]s", name, listed["group"], listed["kind"], listed["name"])
		object.SetAnnotations(map[string]string{"argocd.argoproj.io/tracking-id": mark})
		fields.Annotation(fields.LastApplied).Set(object.Object, plain.JSON(object.Object), 0)
		cluster.Must(t, c.Client.Create(t.Context(), object, client.FieldOwner("argocd-controller")))

		edit := func(tool, patch string) {
			cluster.Must(t, c.Client.Patch(t.Context(), object, client.RawPatch(types.StrategicMergePatchType, []byte(patch)), client.FieldOwner(tool)))
		}
		if object.GetKind() == "Deployment" {
			edit("kubectl-rollout", `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}}}}}`)
		}
		if i == 0 {
			edit("kubectl-set", `{"spec": {"template": {"spec": {"containers": [{"name": "app", "env": [{"name": "DEBUG", "value": "1"}]}]}}}}`)
		}
	}
}
