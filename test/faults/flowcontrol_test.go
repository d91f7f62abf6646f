package faults

import (
	"fmt"
	"regexp"
	"testing"

	"gitonly.dev/gitonly/test/cluster"
	"gitonly.dev/gitonly/test/standin"
)

// oneSeat stands for a crowded default level: it runs one request at a time, of writers and of the guard alike.
const oneSeat = `
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: one-seat}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Queue, queuing: {}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: one-seat}
spec:
  matchingPrecedence: 8999
  priorityLevelConfiguration: {name: one-seat}
  rules:
    - subjects:
        - {kind: User, user: {name: oncall@example.com}}
        - {kind: Group, group: {name: "system:serviceaccounts"}}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, create, update, patch], clusterScope: true, namespaces: ["*"]}`

func TestTheGuardsCallsDoNotQueueBehindTheWriteThatWaitsForThem(t *testing.T) {
	t.Parallel()
	// With 200 seats in all, one share is one seat.
	w := newWorld(t, cluster.Options{APIServerArgs: []string{"--max-requests-inflight=100", "--max-mutating-requests-inflight=100"}}, nil)
	w.Admin.Apply(t, oneSeat)
	w.Admin.Kubectl(t, "wait", "flowschema/one-seat", "--for=condition=Dangling=False").Must(t)

	for _, app := range []*standin.App{w.argo, w.flux} {
		cluster.Must(t, w.openAndFix(t.Context(), configMap(app, held), "fixed"))
		app.Sync(t)
		w.checkValue(t, configMap(app, held), "fixed")
	}

	t.Log("A hub's account has a built-in level of its own, which is not the guard's either.")
	levelOf := func(account string) string {
		log := w.Admin.Kubectl(t, "get", "--raw=/api/v1/namespaces/default", "-v=8", "--as=system:serviceaccount:"+account).Stderr
		return regexp.MustCompile(`(?i)prioritylevel-uid\W+[\da-f-]{36}`).FindString(log)
	}
	if ofGuard, ofHub := levelOf("gitonly-system:gitonly"), levelOf("kube-system:argocd-manager"); ofGuard == "" || ofHub == "" || ofGuard == ofHub {
		t.Errorf("the guard has %q, and a hub %q", ofGuard, ofHub)
	}

	t.Log("Without the chart's FlowSchema, a responder's write fails.")
	w.Admin.Kubectl(t, "delete", "flowschema/gitonly").Must(t)
	attempt := 0
	cluster.Eventually(t, func() error {
		attempt++
		return refusal(setValue(t.Context(), w.responder, configMap(w.argo, held), fmt.Sprint("fix ", attempt)), "deadline exceeded")
	})
}
