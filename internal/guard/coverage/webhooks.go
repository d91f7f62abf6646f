package coverage

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/admission/filter"
	"gitonly.dev/gitonly/internal/guard/secretpath"
)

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
