package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/gitops/installs"
	"gitonly.dev/gitonly/internal/protocol"
)

const usualNamespace = "gitonly-system"

// Guard is what the cluster shows of the guard's release.
type Guard struct {
	// Validating and Mutating tell whether each webhook is registered, unless WebhooksErr is set.
	Validating, Mutating bool
	WebhooksErr          error
	// Alteration says how either differs from what the chart rendered. It may be empty.
	Alteration string
	// APIGroups are those that the validating webhook's rules name. Nil stands for unknown.
	APIGroups []string
	// Namespace and Name are empty if nothing of the release was found. Release is Helm's name for it.
	Namespace, Name, Release string

	// Config is the default one unless Configured is set.
	Config     *config.Config
	Configured bool
	// ConfigErr says why the ConfigMap could not be read, and ConfigFault that there is none.
	ConfigErr, ConfigFault error
	// Faults are the settings that Config does without, as a replica that starts now would.
	Faults []string
}

// Registered reports whether the API server knows of either webhook.
func (g *Guard) Registered() bool { return g.Validating || g.Mutating }

// FindGuard reads as much as the user may.
func FindGuard(ctx context.Context, cluster client.Client) *Guard {
	guard := &Guard{Config: config.Default()}
	guard.findWebhooks(ctx, cluster)
	guard.findConfig(ctx, cluster)
	// Only an admin may ask this. Others go by the namespaces in the settings.
	guard.Config, _ = (&installs.Finder{Client: cluster}).Complete(ctx, cluster, guard.Config)
	return guard
}

func (g *Guard) findWebhooks(ctx context.Context, reader client.Reader) {
	var (
		validating admissionv1.ValidatingWebhookConfigurationList
		mutating   admissionv1.MutatingWebhookConfigurationList
	)
	g.WebhooksErr = cmp.Or(reader.List(ctx, &validating), reader.List(ctx, &mutating))
	servedBy := func(target admissionv1.WebhookClientConfig) {
		if service := target.Service; service != nil {
			g.Namespace, g.Name = service.Namespace, service.Name
		}
	}
	for i := range mutating.Items {
		for _, webhook := range mutating.Items[i].Webhooks {
			if webhook.Name == v1alpha1.MutatingWebhook {
				g.Mutating, g.Alteration = true, filter.KnownAlteration(&mutating.Items[i])
				servedBy(webhook.ClientConfig)
			}
		}
	}
	for i := range validating.Items {
		for _, webhook := range validating.Items[i].Webhooks {
			if webhook.Name == v1alpha1.ValidatingWebhook {
				g.Validating, g.APIGroups = true, guardedGroups(webhook.Rules)
				g.Alteration = cmp.Or(g.Alteration, filter.KnownAlteration(&validating.Items[i]))
				servedBy(webhook.ClientConfig)
			}
		}
	}
}

func guardedGroups(rules []admissionv1.RuleWithOperations) []string {
	var groups []string
	for _, rule := range rules {
		if slices.Contains(rule.Resources, "*") {
			groups = append(groups, rule.APIGroups...)
		}
	}
	return groups
}

// LeavesOut reports whether the value webhook.apiGroups keeps a group's objects from the guard.
func (g *Guard) LeavesOut(group string) bool {
	return g.APIGroups != nil && !slices.Contains(g.APIGroups, "*") && !slices.Contains(g.APIGroups, group)
}

// findConfig looks beside the webhooks' Service if that is known, since anyone can put these labels on a ConfigMap.
func (g *Guard) findConfig(ctx context.Context, reader client.Reader) {
	labels := client.MatchingLabels{"app.kubernetes.io/name": "gitonly", "app.kubernetes.io/component": "config"}
	var found corev1.ConfigMapList
	g.ConfigErr = reader.List(ctx, &found, labels, client.InNamespace(g.Namespace))
	if apierrors.IsForbidden(g.ConfigErr) && g.Namespace == "" {
		if err := reader.List(ctx, &found, labels, client.InNamespace(usualNamespace)); err == nil && len(found.Items) > 0 {
			g.ConfigErr = nil
		}
	}
	if len(found.Items) > 1 && g.Name == "" {
		g.ConfigErr = fmt.Errorf("%d ConfigMaps are labelled as the guard's, and no webhook tells which one is", len(found.Items))
		return
	}
	for i := range found.Items {
		configMap := &found.Items[i]
		if g.Name != "" && configMap.Name != g.Name {
			continue
		}
		g.Namespace, g.Name, g.Release = configMap.Namespace, configMap.Name, configMap.Labels["app.kubernetes.io/instance"]
		content, present := configMap.Data[protocol.ConfigFile]
		if !present {
			g.ConfigFault = fmt.Errorf("%s is missing", protocol.ConfigFile)
			return
		}
		usable, faults := config.Salvage([]byte(content))
		for _, fault := range faults {
			g.Faults = append(g.Faults, protocol.Problem(protocol.ConfigFile+": "+fault.Error())+". "+fault.Consequence)
		}
		g.Config, g.Configured = usable, true
		return
	}
	if g.ConfigErr == nil && g.Registered() {
		g.ConfigFault = fmt.Errorf("there is no ConfigMap %s/%s with the chart's labels", g.Namespace, g.Name)
	}
}
