package pods

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/node"
	"gitonly.dev/gitonly/test/standin"
)

// denial is in every refusal by the guard itself, and in none for want of a guard.
const denial = `gitonly.dev" denied the request`

const manifests = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: guarded}, data: {value: from-git}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, data: {value: from-git}}`

// world is the node, with both images loaded and an app deployed.
type world struct {
	*cluster.Cluster
	chart, firstChart string
	app               *standin.App
	// admin works in the guard's namespace, and the other two in the app's.
	admin, developer, responder *cluster.User
}

func newWorld(t *testing.T) *world {
	t.Helper()
	c := node.Start(t, built(t, "pause"))
	first := cluster.Release(t, cluster.FirstRelease)
	node.LoadProgram(t, repository+":"+firstVersion, first.Binary)
	node.LoadArchive(t, repository, built(t, "gitonly_"+version+"_image.tar"))
	c.Admin.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}", cluster.GuardNamespace))

	return &world{
		Cluster: c, chart: built(t, "gitonly-"+version+".tgz"), firstChart: first.Chart,
		app:       standin.Install(t, c).Deploy(t, standin.ArgoCDServerSide, "shop", standin.Parse(t, manifests)),
		admin:     c.Admin.In(t, cluster.GuardNamespace),
		developer: c.User(t, "dev@example.com").Grant(t, cluster.Everywhere, cluster.Editor).In(t, "shop"),
		responder: c.User(t, "oncall@example.com").Grant(t, "shop", cluster.Editor).In(t, "shop"),
	}
}

// deploy installs or upgrades a chart, with no values but the image and those in args.
func (w *world) deploy(t *testing.T, chart string, args ...string) cluster.Result {
	t.Helper()
	return w.admin.Helm(t, append([]string{
		"upgrade", "--install", cluster.GuardName, chart, "--timeout=3m", "--set=image.repository=" + repository + ",image.pullPolicy=Never",
	}, args...)...)
}

func (w *world) pods(t *testing.T) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	cluster.Must(t, w.Client.List(t.Context(), &pods, client.InNamespace(cluster.GuardNamespace)))
	return pods.Items
}

// waitForReplicas returns when there are two pods and no more, both of a version and ready, and neither has crashed.
func (w *world) waitForReplicas(t *testing.T, version string) {
	t.Helper()
	w.admin.Kubectl(t, "rollout", "status", "deployment/gitonly", "--timeout=3m").Must(t)
	cluster.Eventually(t, func() error {
		pods := w.pods(t)
		for i := range pods {
			statuses := pods[i].Status.ContainerStatuses
			if len(statuses) == 1 && statuses[0].RestartCount > 0 {
				t.Fatalf("%s has crashed: %v", pods[i].Name, statuses[0].LastTerminationState)
			}
			if len(statuses) != 1 || !statuses[0].Ready || pods[i].DeletionTimestamp != nil || pods[i].Spec.Containers[0].Image != repository+":"+version {
				return fmt.Errorf("%s is not a ready replica of %s: %+v", pods[i].Name, version, statuses)
			}
		}
		if len(pods) != 2 {
			return fmt.Errorf("there are %d pods", len(pods))
		}
		return nil
	})
	cluster.Eventually(t, func() error { return wantDenial(w.editByHand(t)) })
}

func (w *world) restart(t *testing.T) {
	t.Helper()
	w.admin.Kubectl(t, "rollout", "restart", "deployment/gitonly").Must(t)
	w.waitForReplicas(t, version)
}

// waitForMetric returns when the samples of every replica add up to want.
func (w *world) waitForMetric(t *testing.T, want float64, name string) {
	t.Helper()
	cluster.Eventually(t, func() error {
		for _, pod := range w.pods(t) {
			if samples := cluster.Scrape(t, "http://"+pod.Status.PodIP+":8080/metrics", nil).Select(name); len(samples) == 0 || samples.Sum(name) != want {
				return fmt.Errorf("%s exports %v, want %s to be %v", pod.Name, samples, name, want)
			}
		}
		return nil
	})
}

func (w *world) wantInEveryLog(t *testing.T, text string) {
	t.Helper()
	for _, pod := range w.pods(t) {
		cluster.Must(t, says(w.admin.Kubectl(t, "logs", pod.Name), text))
	}
}

func (w *world) doctor(t *testing.T) cluster.Result {
	t.Helper()
	return w.Admin.Kubectl(t, "gitonly", "doctor", "--fail-on=error")
}

func (w *world) editByHand(t *testing.T) cluster.Result {
	t.Helper()
	return w.developer.Kubectl(t, "patch", "configmap/guarded", "--patch", "data: {value: by-hand}")
}

// fix opens a window, and writes under it.
func (w *world) fix(t *testing.T, value string) cluster.Result {
	t.Helper()
	return w.responder.Shell(t, "kubectl annotate --overwrite configmap/fixed gitonly.dev/break-glass=1h gitonly.dev/break-glass-reason="+value+
		" && kubectl patch configmap/fixed --patch 'data: {value: "+value+"}'")
}

// syncAndCheck has the engine apply Git's version of the fixed object, and compares what is then stored.
func (w *world) syncAndCheck(t cluster.T, want string) {
	t.Helper()
	w.app.SyncObject(t, "ConfigMap/fixed")
	if got := standin.Field(w.app.Live(t, "ConfigMap/fixed"), "data", "value"); got != want {
		t.Fatalf("after a sync the value is %q, want %q", got, want)
	}
}

func says(result cluster.Result, text string) error {
	if !strings.Contains(result.Stdout+result.Stderr, text) {
		return fmt.Errorf("the output lacks %q:\n%s", text, result)
	}
	return nil
}

func wantDenial(result cluster.Result) error { return says(result, denial) }
