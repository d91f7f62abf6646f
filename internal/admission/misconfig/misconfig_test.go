package misconfig_test

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/misconfig"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
)

func argoCD(marks string) []string {
	return []string{
		"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: argocd, name: argocd-cm}}",
		ownershiptest.Application("shop", "{name: in-cluster}", "{kind: Service, namespace: shop, name: web, status: Synced}"),
		"{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: web, " + marks + "}}",
	}
}

const (
	labelled  = "labels: {app.kubernetes.io/instance: shop}"
	annotated = labelled + `, annotations: {argocd.argoproj.io/tracking-id: "shop:/Service:shop/web"}`
)

func TestSettingsUnderWhichTheGuardProtectsNothing(t *testing.T) {
	for name, test := range map[string]struct {
		objects      []string
		values, want string
	}{
		"Argo CD 2's default":            {argoCD(labelled), "", ""},
		"Argo CD 3's default":            {argoCD(annotated), "", ""},
		"Argo CD in another namespace":   {argoCD(annotated), "argocd: {namespaces: [cd]}", "argocd.namespaces=argocd"},
		"everyone is a controller":       {nil, `identities: {controllers: ["*"]}`, "identities="},
		"everyone but some is":           {nil, `identities: {controllers: ["*"], people: ["*@example.com"]}`, ""},
		"everyone is in an emergency":    {nil, "identities: {emergencyGroup: system:authenticated}", "identities="},
		"every ServiceAccount is exempt": {nil, `identities: {controllers: ["system:serviceaccount:*"]}`, ""},
	} {
		cluster := ownershiptest.New(t, test.objects...)
		var err error
		if cluster.Config, err = config.Parse(name, []byte(test.values)); err != nil {
			t.Fatal(err)
		}
		var found []string
		for _, problem := range misconfig.Find(cluster.Cluster) {
			if found = append(found, problem.Setting+"="+problem.Value); !strings.Contains(problem.Message, problem.Setting) {
				t.Errorf("%s: %q does not name the value", name, problem.Message)
			}
		}
		if got := strings.Join(found, ""); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAGroupOfManagedObjectsThatTheWebhooksLeaveOutIsAGap(t *testing.T) {
	cluster := ownershiptest.New(t, argoCD(annotated)...).Cluster
	for groups, want := range map[string]string{"*": "", ",batch": "", "apps": `left out managed objects of ""`} {
		if got := misconfig.OfCoverage(cluster, strings.Split(groups, ","), false); !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", groups, got, want)
		}
	}
}
