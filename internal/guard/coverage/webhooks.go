package coverage

import (
	"bytes"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/guard/secretpath"
)

// guardedGroups are the API groups whose objects the API server sends to the guard.
func guardedGroups(configuration *admissionv1.MutatingWebhookConfiguration) (groups []string) {
	for _, webhook := range configuration.Webhooks {
		for _, rule := range webhook.Rules {
			if webhook.Name == v1alpha1.MutatingWebhook && slices.Contains(rule.Resources, "*") {
				groups = append(groups, rule.APIGroups...)
			}
		}
	}
	return groups
}

// faultOf says what keeps a webhook configuration, of either kind, from putting the guard in force.
func faultOf(configuration metav1.Object) fault {
	if how := filter.Alteration(configuration); how != "" {
		return fault{v1alpha1.GapWebhooksAltered, how}
	}
	webhooks, mutates := filter.Webhooks(configuration)
	for i := range webhooks {
		if webhook := &webhooks[i]; mutates && secretpath.Of(webhook) == "" || !bytes.Equal(webhook.ClientConfig.CABundle, webhooks[0].ClientConfig.CABundle) {
			return fault{v1alpha1.GapGuardUnreachable, webhook.Name + " lacks the guard's path or its CA"}
		}
	}
	return fault{}
}
