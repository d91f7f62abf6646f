package pods_test

import (
	"testing"

	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/actor/pods"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

var pod = actor.Pod{Namespace: "shop", Name: "a", UID: "1"}

func object(kind, metadata string) string {
	version := map[bool]string{true: "v1", false: "batch/v1"}[kind == "Pod"]
	return "{apiVersion: " + version + ", kind: " + kind + `, metadata: {namespace: shop, name: a, uid: "1", ` + metadata + "}}"
}

func ownedBy(version, kind string) string {
	return "ownerReferences: [{apiVersion: " + version + ", kind: " + kind + `, name: a, uid: "1", controller: true}]`
}

func TestWhatStartedAPod(t *testing.T) {
	inJob, inCronJob := object("Pod", ownedBy("batch/v1", "Job")), object("Job", ownedBy("batch/v1", "CronJob"))
	by := func(manager string) string { return "managedFields: [{manager: " + manager + "}], " }
	const (
		argoHook = `annotations: {argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/tracking-id: "shop:batch/Job:shop/a"}`
		helmHook = "annotations: {helm.sh/hook: pre-upgrade}"
		flux     = "labels: {" + ownershiptest.KustomizationLabels + "}"
	)
	for name, test := range map[string]struct {
		objects []string
		want    actor.Origin
	}{
		"a bare pod":                      {[]string{object("Pod", "")}, actor.ByHand},
		"a CI runner's":                   {[]string{object("Pod", ownedBy("actions.github.com/v1alpha1", "EphemeralRunner"))}, actor.ByHand},
		"a Deployment's":                  {[]string{object("Pod", ownedBy("apps/v1", "ReplicaSet"))}, actor.ByController},
		"an operator's own kind of Job":   {[]string{object("Pod", ownedBy("batch.volcano.sh/v1", "Job"))}, actor.ByController},
		"a bare pod from Git":             {[]string{object("Pod", by("kustomize-controller")+flux)}, actor.ByGit},
		"a Job made by hand":              {[]string{inJob, object("Job", by("kubectl-create"))}, actor.ByHand},
		"an operator's Job":               {[]string{inJob, object("Job", ownedBy("example.com/v1", "Backup"))}, actor.ByController},
		"Argo CD's hook":                  {[]string{inJob, object("Job", by("argocd-controller")+argoHook)}, actor.ByGit},
		"a copy of it, made by hand":      {[]string{inJob, object("Job", by("kubectl-create")+argoHook)}, actor.ByHand},
		"helm-controller's unmarked hook": {[]string{inJob, object("Job", by("helm-controller")+helmHook)}, actor.ByGit},
		"a hook of a person's helm":       {[]string{inJob, object("Job", by("helm")+helmHook)}, actor.ByHand},
		"a Job that is not listed yet":    {[]string{inJob, object("Job", by("kustomize-controller")+flux), ownershiptest.FluxOwner("Kustomization")}, actor.ByGit},
		"a CronJob from Git":              {[]string{inJob, inCronJob, object("CronJob", flux), ownershiptest.FluxOwner("Kustomization", "shop_a_batch_CronJob")}, actor.ByGit},
		"a CronJob made by hand":          {[]string{inJob, inCronJob, object("CronJob", "")}, actor.ByHand},
		"an operator's CronJob":           {[]string{inJob, inCronJob, object("CronJob", ownedBy("example.com/v1", "Backup"))}, actor.ByController},
		"a pod that is gone":              {nil, actor.Unreadable},
		"a Job that is gone":              {[]string{inJob}, actor.Unreadable},
		"another pod of that name":        {[]string{`{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: a, uid: "2"}}`}, actor.Unreadable},
	} {
		got, err := pods.Trace(t.Context(), ownershiptest.New(t, test.objects...).Cluster, pod)
		if got != test.want || (err != nil) != (got == actor.Unreadable) {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, test.want)
		}
	}
}

func TestAPodIsReadOnceUnlessThatFails(t *testing.T) {
	cache := pods.NewCache()
	for _, test := range []struct {
		cluster *ownershiptest.Cluster
		want    actor.Origin
		reads   int
	}{
		{ownershiptest.New(t), actor.Unreadable, 3},
		{ownershiptest.New(t, object("Pod", "")), actor.ByHand, 1},
	} {
		for range 3 {
			if got, _ := cache.Origin(t.Context(), test.cluster.Cluster, pod); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		}
		if test.cluster.Reads != test.reads {
			t.Errorf("a pod that is %s was read %d times", test.want, test.cluster.Reads)
		}
	}
}
