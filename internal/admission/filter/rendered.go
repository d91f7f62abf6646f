package filter

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
)

const annotationRendered = v1alpha1.Group + "/rendered"

// keysOfAKS are the labels by which AKS keeps its own namespaces from every webhook.
var keysOfAKS = []string{"control-plane", "kubernetes.azure.com/managedby"}

// Webhooks reads a webhook configuration of either kind. Mutating webhooks have every field that validating ones have.
func Webhooks(configuration metav1.Object) (webhooks []admissionv1.MutatingWebhook, mutates bool) {
	var stored admissionv1.MutatingWebhookConfiguration
	encoded, _ := json.Marshal(configuration) // It came from JSON, and goes back into it.
	_ = json.Unmarshal(encoded, &stored)
	_, mutates = configuration.(*admissionv1.MutatingWebhookConfiguration)
	return stored.Webhooks, mutates
}

// GuardedGroups are the API groups whose objects the API server sends to the guard.
func GuardedGroups(configuration *admissionv1.MutatingWebhookConfiguration) (groups []string) {
	for _, webhook := range configuration.Webhooks {
		for _, rule := range webhook.Rules {
			if webhook.Name == v1alpha1.MutatingWebhook && slices.Contains(rule.Resources, "*") {
				groups = append(groups, rule.APIGroups...)
			}
		}
	}
	return groups
}

// Alteration says how a webhook configuration differs from what the chart rendered. It is empty if it does not.
func Alteration(configuration metav1.Object) string {
	webhooks, mutates := Webhooks(configuration)
	for _, webhook := range webhooks {
		if selector := webhook.NamespaceSelector; selector != nil && webhook.Name == v1alpha1.CreatesWebhook {
			selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, asksForCreates)
		}
		if narrows(webhook.ObjectSelector) || narrows(webhook.NamespaceSelector, keysOfAKS...) {
			return configuration.GetName() + " has a selector that the chart did not render"
		}
	}
	if digestOf(webhooks, mutates) != configuration.GetAnnotations()[annotationRendered] {
		return configuration.GetName() + " is not what the chart rendered"
	}
	return ""
}

func narrows(selector *metav1.LabelSelector, exceptKeys ...string) bool {
	return selector != nil && (len(selector.MatchLabels) > 0 || slices.ContainsFunc(selector.MatchExpressions, func(term metav1.LabelSelectorRequirement) bool {
		excludes := term.Operator == metav1.LabelSelectorOpNotIn || term.Operator == metav1.LabelSelectorOpDoesNotExist
		return !excludes || !slices.Contains(exceptKeys, term.Key)
	}))
}

// digestOf leaves out what the chart does not render. The template gitonly.configuration has the other side.
func digestOf(webhooks []admissionv1.MutatingWebhook, mutates bool) string {
	for i := range webhooks {
		webhook := &webhooks[i]
		webhook.ObjectSelector, webhook.NamespaceSelector, webhook.ClientConfig.CABundle = nil, nil, nil
		if service := webhook.ClientConfig.Service; service != nil && mutates {
			service.Path = nil
		}
		switch webhook.Name {
		case v1alpha1.ValidatingWebhook:
			webhook.MatchConditions = slices.DeleteFunc(webhook.MatchConditions, namesHubs)
		case v1alpha1.HubsWebhook:
			webhook.Rules = nil
		}
	}
	// Helm writes the keys of a map in order.
	var unordered any
	encoded, _ := json.Marshal(webhooks) // They came from JSON.
	_ = json.Unmarshal(encoded, &unordered)
	encoded, _ = json.Marshal(unordered)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

// KnownAlteration is empty also for a configuration whose chart did not say what it rendered.
func KnownAlteration(configuration metav1.Object) string {
	if configuration.GetAnnotations()[annotationRendered] == "" {
		return ""
	}
	return Alteration(configuration)
}
