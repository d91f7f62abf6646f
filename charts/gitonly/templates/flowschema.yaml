{{- if ne (toString (.Values.flowSchema).enabled) "false" }}
{{- $name := include "gitonly.fullname" . }}
# An engine's write keeps its seat in the API server while it waits for the guard. If the guard's own calls queued
# for the same seats, each would wait for the other. The guard's other lists stay at the default level.
# A hub that writes as an account in kube-system has the level workload-high, so no built-in level is free of engines.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 30
    lendablePercent: 50
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 200}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  matchingPrecedence: 1000
  priorityLevelConfiguration: {name: {{ $name }}}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}}
      # Each rule names namespaces. The API server would otherwise add a null, which Argo CD calls OutOfSync.
      resourceRules:
        - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create], clusterScope: true, namespaces: ["*"]}
        - {apiGroups: [gitonly.dev], resources: [breakglasses], verbs: [list], clusterScope: true, namespaces: ["*"]}
        - {apiGroups: [gitonly.dev], resources: ["*"], verbs: [create, update, patch], clusterScope: true, namespaces: ["*"]}
        - {apiGroups: ["*"], resources: ["*"], verbs: [get], clusterScope: true, namespaces: ["*"]}
{{- end }}
