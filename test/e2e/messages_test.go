package e2e

import (
	"path"
	"strings"
	"testing"

	"gitonly.dev/gitonly/test/standin"
)

func TestEveryMessageShowsThePartOfAValueThatDiffers(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	settings := func(ttl string) string {
		return strings.Repeat(`# a long comment\n`, 12) + "ttl " + ttl + strings.Repeat(`\n# another`, 12)
	}
	s := w.shopOf(t, standin.ArgoCDClientSide, `
{apiVersion: v1, kind: ConfigMap, metadata: {name: long}, data: {conf: "`+settings("5")+`"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [configmaps, services, endpoints, persistentvolumeclaims], verbs: [get, list, watch]}]`)
	for edit, differs := range map[string][]string{
		`kubectl patch cm/long -p '{"data":{"conf":"` + settings("90") + `"}}'`:                                                                                  {"ttl 5", "ttl 90"},
		`kubectl patch role/reader --type=json -p '[{"op":"add","path":"/rules/-","value":{"apiGroups":["apps"],"resources":["deployments"],"verbs":["get"]}}]'`: {`"apps"`},
	} {
		_, object, _ := strings.Cut(edit, "patch ")
		object, _, _ = strings.Cut(object, " ")
		expect(t, s.responder, deny, edit, differs...)
		expectRecord(t, w, s, "denied", `"name":"`+path.Base(object)+`"`)
		expect(t, s.responder, allow, "kubectl gitonly break-glass "+object+" --reason test && "+edit)
		expect(t, s.responder, allow, "kubectl gitonly status", differs...)
		expect(t, w.Admin.In(t, s.Namespace), allow, "kubectl gitonly audit --verdict break-glass", differs...)
	}
}

func TestADenialNamesAFailingSync(t *testing.T) {
	t.Parallel()
	forEach(t, standin.Engines, func(t *testing.T, engine standin.Engine) {
		s := sharedWorld(t).shopOf(t, engine, "")
		const edit = "kubectl set env deploy/checkout BANNER=hotfix"
		if said := expect(t, s.developer, deny, edit).Stderr; strings.Contains(said, "failing") {
			t.Errorf("nothing fails yet:\n%s", said)
		}
		s.CommitPatch(t, "Deployment/checkout", "spec: {replicas: -1}")
		if s.TrySync(t) == nil {
			t.Fatal("the sync passed")
		}
		expectSoon(t, s.developer, deny, edit, "is failing to sync")
	})
}

func TestSomeoneElsesWindowIsNamedWithWhomToAsk(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.ArgoCDClientSide, "")
	const open, scale = "kubectl annotate deploy/checkout gitonly.dev/break-glass=10m gitonly.dev/break-glass-reason=INC-7", "kubectl scale deploy/checkout --replicas=9"
	refused := expect(t, s.developer, deny, open, "Ask a responder", "gitonly-responder in the namespace "+s.Namespace).Stderr
	expect(t, s.responder, allow, open)

	theirs := s.responder.Name + "'s window is open until"
	refused += expect(t, s.developer, deny, scale, theirs, "for: INC-7", "Ask "+s.responder.Name+" to make the change").Stderr
	if strings.Contains(refused, "annotate") || strings.Contains(refused, "rolebinding") {
		t.Errorf("a developer is given a command that they may not run:\n%s", refused)
	}
	expect(t, w.Admin.In(t, s.Namespace), allow, scale, theirs)
	if said := expect(t, s.responder, allow, scale+"0").Stderr; said != "" {
		t.Errorf("the window's own responder is told: %s", said)
	}
}

func TestAWebhookConfigurationIsSaidToBeBeyondTheGuard(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	s := w.shopOf(t, standin.Flux, "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: APP}}")
	object := "mutatingwebhookconfiguration/" + s.Name
	expect(t, w.Admin, "an error", "kubectl gitonly break-glass "+object+" --reason down", "cannot be held", "sends no webhook")
	if said := expect(t, w.Admin, allow, "kubectl gitonly explain "+object, "cannot be guarded or held", "Kustomization").Stdout; strings.Contains(said, "declared") {
		t.Errorf("fields are listed as guarded:\n%s", said)
	}
}

func TestAMisspeltAnnotationIsAnsweredWithTheRightOne(t *testing.T) {
	i := underOneEngine(t)
	for _, command := range []string{"annotate deploy/checkout gitonly.dev/Break-Glass=30m", "annotate deploy/checkout gitonly.dev/breakglass=30m", "label deploy/checkout gitonly.dev/break-glass=30m"} {
		i.fails("kubectl "+command, "Use the annotation gitonly.dev/break-glass,")
	}
}
