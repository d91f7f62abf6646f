package webhook

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// terminationGrace is the chart's. A Deployment's status stops counting a pod as soon as it is told to stop.
const terminationGrace = 45 * time.Second

// isRollingOut reports whether a replica of another release may be answering requests beside this one.
func (s *server) isRollingOut(ctx context.Context) (bool, error) {
	var own appsv1.Deployment
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: s.Name}, &own); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	justProgressed := slices.ContainsFunc(own.Status.Conditions, func(condition appsv1.DeploymentCondition) bool {
		return condition.Type == appsv1.DeploymentProgressing && time.Since(condition.LastUpdateTime.Time) < terminationGrace
	})
	isFirstInstall := own.Annotations["deployment.kubernetes.io/revision"] == "1"
	return own.Status.Replicas > own.Status.UpdatedReplicas || justProgressed && !isFirstInstall, nil
}
