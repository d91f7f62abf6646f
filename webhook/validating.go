package webhook

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	toolscache "k8s.io/client-go/tools/cache"
)

// watchValidatingWebhook tells the guard whether that webhook judges people. It does not unless the chart is enforcing, and an
// admin may delete it to get out of trouble. The mutating webhook must then wait for each record itself.
func (s *server) watchValidatingWebhook(ctx context.Context) error {
	informer, err := s.manager.GetCache().GetInformer(ctx, &admissionv1.ValidatingWebhookConfiguration{})
	if err != nil {
		return fmt.Errorf("watching the validating webhook's configuration: %w", err)
	}
	note := func(configuration any) { s.guard.peopleSkipValidation.Store(!judgesPeople(configuration)) }
	note(nil)
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: note, UpdateFunc: func(_, configuration any) { note(configuration) }, DeleteFunc: func(any) { note(nil) },
	})
	return err
}

// judgesPeople goes by the name that the chart gives a match condition. The settings have the mode too, but reach a pod up to a minute later.
func judgesPeople(object any) bool {
	configuration, _ := object.(*admissionv1.ValidatingWebhookConfiguration)
	return configuration != nil && slices.ContainsFunc(configuration.Webhooks, func(webhook admissionv1.ValidatingWebhook) bool {
		return slices.ContainsFunc(webhook.MatchConditions, func(condition admissionv1.MatchCondition) bool {
			return strings.HasPrefix(condition.Name, "a-person")
		})
	})
}
