package filter

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/slice"
	"gitonly.dev/gitonly/internal/text/plain"
)

// A hub that does not write as a ServiceAccount is a person to the chart's filter, and would wait for a guard that is down.
// The chart cannot know the linked hubs, so the guard adds one match condition that names them. Match conditions are a list
// by name, so Helm and the engines leave that one alone.

const (
	hubsCondition = "not-a-linked-hubs-usual-write"
	// annotationHubMustWait has the CEL of the template gitonly.hubMustWait.
	annotationHubMustWait = v1alpha1.Group + "/hub-must-wait"
	// An AWS role's identity ends in /*, which stands for any session.
	isHub = `%s.exists(hub, hub == request.userInfo.username || hub.endsWith('/*') && request.userInfo.username.startsWith(hub.replace('/*', '/')))`
)

func namesHubs(condition admissionv1.MatchCondition) bool { return condition.Name == hubsCondition }

// WithHubs is the configuration whose condition names just these identities. It is nil if the stored one does.
func WithHubs(stored *admissionv1.ValidatingWebhookConfiguration, identities []string) *admissionv1.ValidatingWebhookConfiguration {
	at := slices.IndexFunc(stored.Webhooks, func(webhook admissionv1.ValidatingWebhook) bool { return webhook.Name == v1alpha1.ValidatingWebhook })
	if at < 0 {
		return nil
	}
	var wanted []admissionv1.MatchCondition
	users := slice.Without(identities, func(identity string) bool { return actor.User{Name: identity}.IsServiceAccount() })
	if mustWait := stored.Annotations[annotationHubMustWait]; mustWait != "" && len(users) > 0 {
		wanted = append(wanted, admissionv1.MatchCondition{Name: hubsCondition, Expression: fmt.Sprintf("!"+isHub+" ||\n%s", plain.JSON(users), mustWait)})
	}
	if slices.Equal(slice.Where(stored.Webhooks[at].MatchConditions, namesHubs), wanted) {
		return nil
	}
	next := stored.DeepCopy()
	next.Webhooks[at].MatchConditions = append(slices.DeleteFunc(next.Webhooks[at].MatchConditions, namesHubs), wanted...)
	return next
}
