// Package cluster runs a real Kubernetes control plane on loopback, without containers, and installs
// the guard in it from the chart as shipped.
//
//	c := cluster.Start(t, cluster.Options{})
//	guard := c.InstallGuard(t, cluster.GuardOptions{})
//	result := c.User(t, "dev@example.com").In(t, "shop").Kubectl(t, "scale", "deploy/checkout", "--replicas=10")
//
// Everything takes a [T], and fails it when the set-up goes wrong. Outside a test, [Main] provides one.
//
// The environment can change two things: KUBEBUILDER_ASSETS names a folder that holds the control
// plane's programs, and GITONLY_RACE=1 builds the guard with the race detector.
package cluster
