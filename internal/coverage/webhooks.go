package coverage

// The chart puts a digest of each webhook configuration on that configuration, so that an upgrade changes both at once.

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/secretpath"
)

const annotationRendered = v1alpha1.Group + "/rendered"

// keysOfAKS are the labels by which AKS keeps its own namespaces from every webhook.
var keysOfAKS = []string{"control-plane", "kubernetes.azure.com/managedby"}

// Alteration says how a webhook configuration differs from what the chart rendered. It is empty if it does not, or if an earlier chart made it.
func Alteration(configuration metav1.Object) string {
	if f := faultOf(configuration); f.cause == v1alpha1.GapWebhooksAltered && configuration.GetAnnotations()[annotationRendered] != "" {
		return f.detail
	}
	return ""
}

// faultOf compares a webhook configuration, of either kind, with what the chart rendered.
func faultOf(configuration metav1.Object) fault {
	// Mutating webhooks have every field that validating ones have.
	var stored admissionv1.MutatingWebhookConfiguration
	encoded, _ := json.Marshal(configuration) // It came from JSON, and goes back into it.
	_ = json.Unmarshal(encoded, &stored)
	_, mutates := configuration.(*admissionv1.MutatingWebhookConfiguration)

	altered := func(how string) fault { return fault{v1alpha1.GapWebhooksAltered, stored.Name + " " + how} }
	var unreachable fault
	for i := range stored.Webhooks {
		webhook := &stored.Webhooks[i]
		if narrows(webhook.ObjectSelector) || narrows(webhook.NamespaceSelector, keysOfAKS...) {
			return altered("has a selector that the chart did not render")
		}
		if mutates && secretpath.Of(webhook) == "" || !bytes.Equal(webhook.ClientConfig.CABundle, stored.Webhooks[0].ClientConfig.CABundle) {
			unreachable = fault{v1alpha1.GapGuardUnreachable, webhook.Name + " lacks the guard's path or its CA"}
		}
	}
	if digestOf(stored.Webhooks, mutates) != stored.Annotations[annotationRendered] {
		return altered("is not what the chart rendered")
	}
	return unreachable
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
	}
	// Helm writes the keys of a map in order.
	var unordered any
	encoded, _ := json.Marshal(webhooks) // They came from JSON.
	_ = json.Unmarshal(encoded, &unordered)
	encoded, _ = json.Marshal(unordered)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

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
