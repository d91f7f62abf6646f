package filter

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// The guard may not list Secrets, nor most custom kinds, so it is told when an engine creates one. A rule for every API group would
// also cost each Pod and Event a CEL filter. Only the cluster knows its other groups, so the chart leaves the rules to the guard.

// APIServices has an object for each version of each API group, whether a CRD or an aggregated server adds it.
var APIServices = catalog.Kind{
	Group: "apiregistration.k8s.io", Kind: "APIService", Resource: "apiservices", Versions: []string{"v1"}, MetadataOnly: true,
	Digest: func(object *fields.Object) any {
		_, group, _ := strings.Cut(object.Get("metadata", "name").Text(), ".")
		return &apiGroup{name: group, isBuiltIn: object.Label("kube-aggregator.kubernetes.io/automanaged") == "onstart"}
	},
}

type apiGroup struct {
	name      string
	isBuiltIn bool
}

const anyGroup = "API group"

func (*apiGroup) Topics() []catalog.Topic { return []catalog.Topic{catalog.TopicOf(anyGroup)} }

// HiddenKinds are the rules for creates of what the guard may be unable to list, within the groups that it guards.
func HiddenKinds(known *catalog.Catalog, guarded []string) (rules []admissionv1.RuleWithOperations) {
	add := func(resource string, groups ...string) {
		groups = slice.Where(groups, func(group string) bool { return slices.Contains(guarded, "*") || slices.Contains(guarded, group) })
		if len(groups) > 0 {
			rules = append(rules, admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: groups, APIVersions: []string{"*"}, Resources: []string{resource}, Scope: new(admissionv1.AllScopes)},
			})
		}
	}
	var added []string
	for _, group := range catalog.About[*apiGroup](known, catalog.TopicOf(anyGroup)) {
		if !group.isBuiltIn && group.name != "" && group.name != v1alpha1.Group {
			added = append(added, group.name)
		}
	}
	add("secrets", "")
	// The first objects of a new group can come before its rule does, but not before their CRD.
	add(catalog.CRDs.Resource, catalog.CRDs.Group)
	add("*", slice.SortedSet(added)...)
	return rules
}

// WithRulesForHubs is the configuration whose entry for hubs has these rules. It is nil if the stored one has them, or has no path yet.
func WithRulesForHubs(stored *admissionv1.MutatingWebhookConfiguration, rules []admissionv1.RuleWithOperations) *admissionv1.MutatingWebhookConfiguration {
	at := slices.IndexFunc(stored.Webhooks, func(webhook admissionv1.MutatingWebhook) bool {
		return webhook.Name == v1alpha1.HubsWebhook && webhook.ClientConfig.Service != nil && webhook.ClientConfig.Service.Path != nil
	})
	if at < 0 || equality.Semantic.DeepEqual(stored.Webhooks[at].Rules, rules) {
		return nil
	}
	next := stored.DeepCopy()
	next.Webhooks[at].Rules = rules
	return next
}
