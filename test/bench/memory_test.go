//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// BenchmarkApplications measures memory and latency as the number of Applications grows.
func BenchmarkApplications(b *testing.B) {
	const few, many, resourcesEach = 500, 5000, 50
	large, small := newWorld(b, cluster.Options{}), newWorld(b, cluster.Options{})
	time.Sleep(5 * time.Second) // Every chore has had a turn by then.
	results.amount("Memory: idle", mebibytes(b, large.replica.Process(), resident), " MiB", 60)
	results.amount("Memory: idle, less the program's file", mebibytes(b, large.replica.Process(), anonymous), " MiB", noTarget)

	amongFew, amongMany := small.fill(b, few, resourcesEach), large.fill(b, many, resourcesEach)
	withMany, withFew := interleaved(b, 3000,
		func() error { return amongMany.server.answer(b.Context(), amongMany.review) },
		func() error { return amongFew.server.answer(b.Context(), amongFew.review) })
	amongMany.load(b, 3*roundLength)
	what := fmt.Sprintf("Memory: %d Applications of %d resources", many, resourcesEach)
	results.amount(what+", peak under load", mebibytes(b, large.replica.Process(), peakResident), " MiB", 150)

	// A new replica gets them all at once.
	large.replica.Kill()
	large.replica.Start(b)
	results.amount(what+", peak at start", mebibytes(b, large.replica.Process(), peakResident), " MiB", 150)
	results.ratio(fmt.Sprintf("Latency: a denial among %d Applications", many), withMany, fmt.Sprintf("among %d", few), withFew, 1.1)
}

// fill creates Applications, and returns when the guard knows them all.
func (w *world) fill(t cluster.T, applications, resourcesEach int) trial {
	t.Helper()
	argoCD := w.gitops.ApplicationController.Client(t)
	var creating errgroup.Group
	creating.SetLimit(atOnce)
	for i := range applications - 1 {
		creating.Go(func() error { return argoCD.Create(t.Context(), application(fmt.Sprintf("team-%d", i), resourcesEach)) })
	}
	cluster.Must(t, creating.Wait())

	// A watch delivers in order, so the guard has the others once it names the repository of this last one.
	last := trial{w.guardServer(t), w.setEnvUnderArgoCD(t)}
	cluster.Eventually(t, func() error { return last.server.answer(t.Context(), last.review) })
	return last
}

// application has names of its own throughout, so that little can be shared in memory.
func application(name string, resourceCount int) *standin.Object {
	type fields = map[string]any
	kinds := [][2]string{{"apps", "Deployment"}, {"", "Service"}, {"", "ConfigMap"}, {"", "ServiceAccount"}, {"networking.k8s.io", "Ingress"}}
	resources := make([]any, resourceCount)
	for i := range resources {
		kind := kinds[i%len(kinds)]
		resources[i] = fields{
			"group": kind[0], "version": "v1", "kind": kind[1], "namespace": name, "name": fmt.Sprintf("%s-component-%d", name, i), "status": "Synced",
		}
	}
	source := fields{"repoURL": "https://git.example.com/" + name + "/config", "path": "prod", "targetRevision": "main"}
	destination := fields{"server": "https://kubernetes.default.svc", "namespace": name}
	return &standin.Object{Object: fields{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
		"metadata": fields{"namespace": standin.ArgoCDNamespace, "name": name},
		"spec":     fields{"project": "default", "source": source, "destination": destination, "syncPolicy": fields{"automated": fields{"selfHeal": true}}},
		"status": fields{
			"controllerNamespace": standin.ArgoCDNamespace, "health": fields{"status": "Healthy"}, "resources": resources,
			"sync": fields{"status": "Synced", "revision": fmt.Sprintf("%040x", name), "comparedTo": fields{"source": source, "destination": destination}},
		},
	}}
}
