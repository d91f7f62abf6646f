package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/misconfig"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/text/plain"
)

// guardAbsent is true only if the API server says so.
func (s *Snapshot) guardAbsent() bool { return s.guard.WebhooksErr == nil && !s.guard.Registered() }

func (s *Snapshot) guardRef(group, kind string) v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{Group: group, Version: "v1", Kind: kind, Namespace: s.guard.Namespace, Name: s.guard.Name}
}

func (s *Snapshot) reapplyChart() Fix {
	return Fix{
		Advice: "Apply the chart again: sync its app or, from a checkout of gitonly, run this.",
		Command: fmt.Sprintf("helm upgrade %s charts/gitonly -n %s --reuse-values",
			plain.ShellWord(cmp.Or(s.guard.Release, "gitonly")), plain.ShellWord(cmp.Or(s.guard.Namespace, "gitonly-system"))),
	}
}

func guardMissing(_ context.Context, s *Snapshot) []Finding {
	if !s.guard.Registered() && s.guard.Name == "" {
		return []Finding{{Message: "The guard is not installed.", Fix: Fix{
			Advice:  "From a checkout of gitonly, install it in warn mode, with an image that you have pushed and the values that other findings suggest.",
			Command: "helm install gitonly charts/gitonly -n gitonly-system --create-namespace --set mode=warn --set image.repository=YOUR_IMAGE",
		}}}
	}
	var findings []Finding
	if !s.guard.Validating {
		findings = append(findings, Finding{Fix: s.reapplyChart(), Message: "The webhook " + v1alpha1.ValidatingWebhook +
			" is not registered, so people's edits are not recorded, and pass when the guard is down."})
	}
	if !s.guard.Mutating {
		findings = append(findings, Finding{Fix: s.reapplyChart(), Message: "The webhook " + v1alpha1.MutatingWebhook +
			" is not registered, so no fix is held, and ServiceAccounts are not judged."})
	}
	return findings
}

func guardConfig(_ context.Context, s *Snapshot) []Finding {
	configMap := s.guardRef("", "ConfigMap")
	if s.guard.ConfigFault != nil {
		return []Finding{about(configMap, s.reapplyChart(), "cannot be used: %v. A new replica will not start.", s.guard.ConfigFault)}
	}
	var findings []Finding
	for _, fault := range s.guard.Faults {
		findings = append(findings, about(configMap, Fix{Advice: "Correct the chart's values, and apply the chart again."}, "has a part that cannot be used: %s", fault))
	}
	return findings
}

func guardCRDs(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, kind := range s.missingKinds {
		crd := v1alpha1.ObjectRef{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition", Name: kind.CRD()}
		findings = append(findings, about(crd, s.reapplyChart(), "is missing. %s", kind.Without))
	}
	return findings
}

// guardNotReady trusts an answer to the probe over the Deployment's status.
func guardNotReady(_ context.Context, s *Snapshot) []Finding {
	if s.readyReplicas > 0 || s.probe.objected {
		return nil
	}
	return []Finding{about(s.guardRef("apps", "Deployment"), Fix{
		Advice:  "Find out why its pods do not start.",
		Command: kubectl(s.guard.Namespace, "describe", "pods", "-l", "app.kubernetes.io/name=gitonly"),
	}, "has no ready replica. No fix is held and, in enforce mode, people cannot edit what Git manages, even to break glass.")}
}

func guardNotEnforcing(_ context.Context, s *Snapshot) []Finding {
	fix := Fix{
		Advice: "See that the API server can reach the guard's Service, through any firewall or NetworkPolicy, " +
			"and that its webhook configurations are as the chart made them. Its log may say more.",
		Command: kubectl(s.guard.Namespace, "logs", "deployment/"+cmp.Or(s.guard.Name, "gitonly")),
	}
	switch {
	case s.probe.objected && s.guard.Alteration != "":
		fix.Advice, fix.Command = "Apply the chart again, and remove what was added by hand.", ""
		return []Finding{{Message: "The webhook configuration " + s.guard.Alteration + ", so some writes may pass unchecked.", Fix: fix}}
	case s.probe.objected:
		return nil
	case s.probe.failure != nil:
		return []Finding{about(s.probe.object, fix, "was edited in a dry run, and the API server could not ask the guard: %v.", s.probe.failure)}
	default:
		return []Finding{about(s.probe.object, fix, "was edited in a dry run, and the guard did not object.")}
	}
}

func clusterMode(_ context.Context, s *Snapshot) []Finding {
	if s.guard.Config.Mode == config.ModeEnforce {
		return nil
	}
	return []Finding{{
		Message: fmt.Sprintf("The cluster's mode is %s, so hand edits go through.", s.guard.Config.Mode),
		Fix:     Fix{Advice: "Once would-deny names nobody who must keep writing, enforce.", Values: values{"mode": config.ModeEnforce}.yaml()},
	}}
}

// namespaceMode is quiet about a label that is no laxer than the cluster's mode.
func namespaceMode(_ context.Context, s *Snapshot) []Finding {
	strictestFirst := []config.Mode{config.ModeEnforce, config.ModeWarn, config.ModeAudit}
	var findings []Finding
	for _, name := range slices.Sorted(maps.Keys(s.modeLabels)) {
		namespace := v1alpha1.ObjectRef{Version: "v1", Kind: "Namespace", Name: name}
		fix := Fix{Advice: "Remove the label, in Git if it is set there.", Command: kubectl("", "label", "namespace", name, v1alpha1.LabelMode+"-")}
		if mode, err := config.ParseMode(s.modeLabels[name]); err != nil {
			findings = append(findings, about(namespace, fix, "has a label %s that does nothing: %v.", v1alpha1.LabelMode, err))
		} else if slices.Index(strictestFirst, mode) > slices.Index(strictestFirst, s.guard.Config.Mode) {
			findings = append(findings, about(namespace, fix, "is in %s mode, though the cluster's is %s.", mode, s.guard.Config.Mode))
		}
	}
	return findings
}

func unguardedGroups(_ context.Context, s *Snapshot) []Finding {
	suggested := values{}
	var unguarded []string
	for _, o := range s.objects {
		if s.guard.LeavesOut(o.Ref.Group) {
			suggested.add("webhook.apiGroups", s.guard.APIGroups, o.Ref.Group)
			unguarded = append(unguarded, o.Ref.String())
		}
	}
	if len(unguarded) == 0 {
		return nil
	}
	return []Finding{{
		Message: fmt.Sprintf("The webhooks leave out the API groups of managed objects, so their edits never reach the guard: %s.", some(unguarded)),
		Fix:     Fix{Advice: "Add the groups to the chart's values.", Values: suggested.yaml()},
	}}
}

// unmarkedObjects finds what an inventory lists, but the API server's filter lets by.
func unmarkedObjects(_ context.Context, s *Snapshot) []Finding {
	unmarked := map[v1alpha1.OwnerRef][]string{}
	for _, o := range s.objects {
		// The filter leaves Leases out on purpose, marked or not.
		if !o.reachesGuard && o.Ref.Kind != "Lease" {
			unmarked[o.management.Owner] = append(unmarked[o.management.Owner], o.Ref.String())
		}
	}
	var findings []Finding
	for _, o := range s.owners {
		if _, ref := engines.AsOwner(o.ref); len(unmarked[ref]) > 0 {
			findings = append(findings, about(o.ref,
				Fix{Advice: "Sync the app, so that it marks its objects. If Argo CD tracks by label, set the value argocd.trackingLabel."},
				"declares objects that have no mark, so their edits never reach the guard: %s.", some(unmarked[ref])))
		}
	}
	return findings
}

func exemptsEveryone(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, problem := range misconfig.ExemptsEveryone(s.known) {
		findings = append(findings, Finding{Message: problem.Message, Fix: Fix{Advice: "Take that entry out of the chart's values."}})
	}
	return findings
}
