package classify_test

import "testing"

func TestARestartOrARefreshIsRoutineWhicheverToolAsks(t *testing.T) {
	const template = "spec: {template: {metadata: {}}, podMetadata: {}}"
	onPods := func(key string) string { return "spec: {template: {metadata: {annotations: {" + key + ": now}}}}" }
	expectClasses(t, map[string]edit{
		"kubectl":                    {before: template, patch: onPods("kubectl.kubernetes.io/restartedAt"), want: "routine"},
		"Rancher":                    {before: template, patch: onPods("cattle.io/timestamp"), want: "routine"},
		"another console":            {before: template, patch: onPods("kubesphere.io/restartedAt"), want: "routine"},
		"any other pod annotation":   {before: template, patch: onPods("sidecar.istio.io/inject"), want: "added"},
		"an operator's pod metadata": {before: template, patch: "spec: {podMetadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}", want: "routine"},
		"an operator's own object":   {patch: "metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}", want: "routine"},
		"External Secrets":           {patch: "metadata: {annotations: {force-sync: now}}", want: "routine"},
		"a key of that name in data": {patch: "data: {cattle.io/timestamp: now}", want: "added"},
	})
}
