package drift_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/test/inmemory"
)

// object is one of inmemory.Shop, or a new one that is a month old. Each entry is the inside of one in managedFields.
func object(typeAndName, metadata, members string, entries ...string) string {
	words := strings.Fields(typeAndName)
	namespace, name, _ := strings.Cut(words[2], "/")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s, managedFields: [{%s}], %s}, %s}\n---\n",
		words[0], words[1], namespace, name, strings.Join(entries, "}, {"), metadata, members)
}

// wrote is an entry with one field, and a time that is before or after the object's creation.
func wrote(manager, when, field string) string {
	at := map[string]string{"first": "2001-01-01T00:00:00Z", "later": "2101-01-01T00:00:00Z"}[when]
	steps := strings.Split(field, " ")
	return fmt.Sprintf(`manager: %s, operation: Update, time: %q, fieldsV1: {"f:%s": {}%s`, manager, at, strings.Join(steps, `": {"f:`), strings.Repeat("}", len(steps)))
}

func find(t *testing.T, cluster *inmemory.Cluster) (findings []string) {
	t.Helper()
	t.Setenv("KUBECONFIG", "../doctor/testdata/kubeconfig")
	t.Setenv("KUBECACHEDIR", t.TempDir())
	s := session.New(session.Environment{IOStreams: genericiooptions.NewTestIOStreamsDiscard(), Now: time.Now, Transport: cluster.As(inmemory.Admin)})
	s.Progress = func(string) {}
	if err := s.Connect(); err != nil {
		t.Fatal(err)
	}
	list, err := drift.Find(t.Context(), s, drift.Options{Scope: handmade.Everywhere})
	if err != nil {
		t.Fatal(err)
	}
	for _, finding := range list.Items {
		words := []string{string(finding.Type), finding.Object.Name}
		for _, field := range finding.Fields {
			words = append(words, field.Summary)
		}
		findings = append(findings, strings.Join(words, " "))
	}
	return findings
}

func TestWhatIsAFinding(t *testing.T) {
	const (
		made, checkout, api = "v1 ConfigMap shop/made", "apps/v1 Deployment shop/checkout", "apps/v1 Deployment pay/api"
		byHand              = "manager: kubectl-create"
		scaled              = `manager: kubectl, subresource: scale, fieldsV1: {"f:spec": {"f:replicas": {}}}`
		appliedByFlux       = `manager: kustomize-controller, operation: Apply, fieldsV1: {"f:spec": {"f:template": {"f:spec": {}}}}`
	)
	autoscaler := object("autoscaling/v2 HorizontalPodAutoscaler shop/web", "", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}}", "manager: keda")
	ignoring := object("argoproj.io/v1alpha1 Application argocd/shop", "", "spec: {ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/debug]}]}", byHand)
	debug := object(checkout, "", "spec: {debug: true}", wrote("kubectl-edit", "later", "spec debug"))
	revision := func(number, manager string) string {
		return object("v1 Secret pay/sh.helm.release.v1.db.v"+number, `labels: {owner: helm, name: db, version: "`+number+`"}`, "", wrote(manager, "first", "metadata labels version"))
	}
	for name, test := range map[string]struct{ objects, want string }{
		"an object from kubectl":             {object(made, "", "", byHand), "Object made"},
		"one from a browser":                 {object(made, "", "", "manager: Mozilla"), "Object made"},
		"one that a controller added to":     {object(made, "", "", wrote("kubectl-create", "first", "data a"), wrote("injector", "later", "data b")), "Object made"},
		"an operator's":                      {object(made, "", "", "manager: operator"), ""},
		"an operator's, applied over":        {object(made, "", "", wrote("operator", "first", "data a"), wrote("kubectl-client-side-apply", "later", "data b")), ""},
		"one with a parent":                  {object(made, "ownerReferences: [{kind: Queue, name: a}]", "", byHand), ""},
		"one where no engine deploys":        {object("v1 ConfigMap sandbox/made", "", "", byHand), ""},
		"a distribution's add-on":            {object(made, "labels: {addonmanager.kubernetes.io/mode: Reconcile}", "", byHand), ""},
		"one that is meant to be hand-made":  {object(made, "annotations: {gitonly.dev/unmanaged: scratch}", "", byHand), ""},
		"one that gives no reason":           {object(made, `annotations: {gitonly.dev/unmanaged: " "}`, "", byHand), "Object made"},
		"a namespace":                        {object("v1 Namespace /sandbox", "", "", byHand), "Object sandbox"},
		"one that an engine deploys to":      {object("v1 Namespace /shop", "", "", byHand), ""},
		"an engine's own role":               {object("rbac.authorization.k8s.io/v1 ClusterRole /cd", "labels: {app.kubernetes.io/part-of: argocd}", "", byHand), ""},
		"the object of a hub's namesake app": {object("v1 ConfigMap pay/hubs", "labels: {kustomize.toolkit.fluxcd.io/name: pay, kustomize.toolkit.fluxcd.io/namespace: pay}", "", appliedByFlux), ""},
		"a hub's way in": {
			object("rbac.authorization.k8s.io/v1 ClusterRoleBinding /hub", "", "roleRef: {kind: ClusterRole, name: hub}, subjects: [{kind: ServiceAccount, namespace: kube-system, name: argocd-manager}]", byHand) +
				object("rbac.authorization.k8s.io/v1 ClusterRole /hub", "", "", byHand), "",
		},
		"a person's way in":   {object("rbac.authorization.k8s.io/v1 ClusterRoleBinding /dev", "", "subjects: [{kind: User, name: dev}]", byHand), "Object dev"},
		"a program's release": {revision("1", "Helm") + object("v1 ConfigMap pay/db", "annotations: {meta.helm.sh/release-name: db, meta.helm.sh/release-namespace: pay}", "", "manager: operator"), ""},

		"an added field":             {debug, "Fields checkout spec.debug: added true"},
		"one that the app ignores":   {debug + ignoring, ""},
		"an operator's field":        {strings.Replace(debug, "kubectl-edit", "operator", 1), ""},
		"a scale":                    {object(checkout, "", "spec: {replicas: 9}", scaled), "Fields checkout spec.replicas: 3 -> 9"},
		"a scale under an HPA":       {object(checkout, "", "spec: {replicas: 9}", scaled) + autoscaler, ""},
		"a scale back":               {object(checkout, "", "spec: {replicas: 3}", scaled), ""},
		"a field that Git may set":   {object(api, "", "spec: {debug: true}", appliedByFlux, wrote("kubectl-edit", "later", "spec debug")), "Fields api spec.debug: set to true"},
		"a pause that has ended":     {object(checkout, "", "spec: {paused: false}", wrote("kubectl-rollout", "later", "spec paused")), ""},
		"a restart after a restart":  {object(checkout, "", "spec: {template: {metadata: {annotations: {a/restartedAt: now}}}}", wrote("kubectl-rollout", "first", "spec template metadata annotations"), wrote("argocd-server", "later", "spec template metadata annotations a/restartedAt")), ""},
		"a revision by hand":         {revision("1", "helm-controller") + revision("2", "Helm"), "Revision sh.helm.release.v1.db.v2"},
		"one that Flux has upgraded": {revision("9", "Helm") + revision("10", "helm-controller"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := inmemory.New(t, inmemory.Shop)
			before := find(t, cluster)
			cluster.Put(test.objects)
			added := slices.DeleteFunc(find(t, cluster), func(finding string) bool { return slices.Contains(before, finding) })
			if got := strings.Join(added, "; "); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
