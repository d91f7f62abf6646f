package main

import (
	"time"

	"gitonly.dev/gitonly/test/cluster"
)

const (
	showCheckout = "kubectl get deploy/checkout -o custom-columns='REPLICAS:.spec.replicas,BANNER:..env[0].value,IMAGE:..image'"

	autoscaler = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 4
  maxReplicas: 8
`
)

func (s *stage) tellStory() {
	s.settleOldDrift()

	s.heading("The guard keeps it that way")
	s.installGuard()

	s.heading("A hand edit is denied, and told where it belongs")
	s.denied(s.developer, "kubectl scale deploy/checkout --replicas=10")
	s.denied(s.developer, "kubectl set env deploy/checkout BANNER=hotfix")

	s.heading("An autoscaler still scales")
	s.autoscale()

	s.heading("In an emergency, a responder opens a window and makes the fix")
	s.allowed(s.responder, "kubectl annotate deploy/checkout gitonly.dev/break-glass=30m gitonly.dev/break-glass-reason='checkout is overloaded'")
	s.allowed(s.responder, "kubectl scale deploy/checkout --replicas=10")
	s.allowed(s.responder, "kubectl set env deploy/checkout BANNER=hotfix")

	s.heading("The fix survives self-heal, and an unrelated commit goes through")
	s.say("Argo CD applies Git's 3 replicas again. Then Git gets a new image, and it syncs that.")
	s.engine.heal(s.t)
	s.push(s.manifests.Patch(s.t, "Deployment/checkout", `spec: {template: {spec: {containers: [{name: app, image: "registry.example.com/checkout:2.8.1"}]}}}`))
	s.allowed(s.responder, showCheckout, "10 hotfix registry.example.com/checkout:2.8.1")
	s.allowed(s.responder, "kubectl gitonly status", "spec.replicas")

	s.heading("The follow-up for Git is ready to commit")
	s.allowed(s.responder, "kubectl gitonly patch", "replicas: 10", "hotfix")

	s.heading("Nobody commits it, and the window expires")
	s.say("To spare you half an hour, the responder cuts it short.")
	s.allowed(s.responder, "kubectl annotate --overwrite deploy/checkout gitonly.dev/break-glass=5s")
	time.Sleep(6 * time.Second)
	s.denied(s.responder, "kubectl scale deploy/checkout --replicas=12")
	s.say("\nThe next self-heal brings Git's values back.")
	s.engine.healToTheEnd(s.t)
	s.allowed(s.responder, showCheckout, "3 checkout registry.example.com/checkout:2.8.1")

	s.heading("All of it is on record")
	s.allowed(s.developer, "kubectl get breakglasses", "checkout is overloaded")
	s.allowed(s.developer, "kubectl gitonly audit --group-by user,verdict", "denied", "break-glass")

	s.say("\nThat is all. Cleaning up. To try it yourself: make demo-up")
}

func (s *stage) autoscale() {
	s.say("Git gets a HorizontalPodAutoscaler that wants at least 4 workers.")
	s.push(s.manifests.With(s.t, autoscaler))
	if !s.cluster.HasControllers() {
		s.say("There is no kube-controller-manager here, so kubectl scales under the autoscaler's account.")
		s.cluster.ServiceAccount(s.t, "kube-system", "horizontal-pod-autoscaler").Grant(s.t, namespace, cluster.Editor).
			Kubectl(s.t, "scale", "--namespace", namespace, "deploy/worker", "--replicas=4").Must(s.t)
	}
	s.developer.Kubectl(s.t, "wait", "deploy/worker", "--for=jsonpath={.spec.replicas}=4", "--timeout="+cluster.Patience.String()).Must(s.t)
	s.allowed(s.developer, "kubectl get deploy/worker -o custom-columns=NAME:.metadata.name,REPLICAS:.spec.replicas", "worker 4")
}
