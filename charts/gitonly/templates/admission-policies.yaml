{{- $name := include "gitonly.fullname" . }}
{{- $guard := printf "system:serviceaccount:%s:%s" .Release.Namespace $name }}
{{- /* The API server's defaults are spelled out, so that an engine that installs this chart sees no drift. */}}
{{- $defaults := dict "matchPolicy" "Equivalent" "namespaceSelector" dict "objectSelector" dict | toYaml }}
# Only the guard changes a record, apart from a sign-off. The API server checks this itself, so it holds while
# the guard is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-records
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- $defaults | nindent 4 }}
    resourceRules:
      - {operations: [UPDATE], {{ include "gitonly.records" . }}}
  matchConditions:
    - name: not-the-guard
      expression: request.userInfo.username != {{ toJson $guard }}
  variables:
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    - {name: newStatus, expression: "variables.new.?status.orValue({})"}
    - {name: oldStatus, expression: "variables.old.?status.orValue({})"}
    - {name: newLabels, expression: "variables.new.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "variables.old.metadata.?labels.orValue({})"}
    - {name: newReviews, expression: "variables.newStatus.?reviews.orValue([])"}
    - {name: oldReviews, expression: "variables.oldStatus.?reviews.orValue([])"}
  validations:
    - message: only the guard changes a record of gitonly. To review a window, use kubectl gitonly sign-off
      reason: Forbidden
      expression: |-
        variables.new.?spec == variables.old.?spec && variables.new.?changes == variables.old.?changes &&
        variables.newStatus.all(key, key == 'reviews' || key in variables.oldStatus && variables.newStatus[key] == variables.oldStatus[key]) &&
        variables.oldStatus.all(key, key in variables.newStatus) &&
        variables.newLabels.all(key, !key.startsWith('gitonly.dev/') || key in variables.oldLabels && variables.newLabels[key] == variables.oldLabels[key]) &&
        variables.oldLabels.all(key, !key.startsWith('gitonly.dev/') || key in variables.newLabels) &&
        variables.new.metadata.?annotations[?'gitonly.dev/created-by'] == variables.old.metadata.?annotations[?'gitonly.dev/created-by']
    - message: a record of gitonly takes no owner, since the garbage collector would delete it unrecorded
      reason: Forbidden
      expression: "!has(variables.new.metadata.ownerReferences) || variables.new.metadata.?ownerReferences == variables.old.metadata.?ownerReferences"
    # The guard has checked and stamped a sign-off by now, unless its webhooks have been deleted.
    - message: a sign-off adds one review, in the name of someone who has the verb review and had no part in the window, and the guard must stamp it
      reason: Forbidden
      expression: |-
        variables.newReviews == variables.oldReviews || (
          size(variables.newReviews) == size(variables.oldReviews) + 1 &&
          variables.oldReviews + [variables.newReviews[size(variables.oldReviews)]] == variables.newReviews &&
          variables.newReviews[size(variables.oldReviews)].?by.orValue('') == request.userInfo.username &&
          !variables.old.spec.grants.exists(grant, grant.by == request.userInfo.username) &&
          !variables.oldStatus.?changes.orValue([]).exists(change, change.by == request.userInfo.username) &&
          !variables.oldStatus.?parts.orValue([]).exists(part, request.userInfo.username in part.?by.orValue([])) &&
          authorizer.group('gitonly.dev').resource('breakglasses').namespace(request.namespace).check('review').allowed())
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-records
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-records
  validationActions: [Deny]
---
# Only the guard creates a record that has no seal. Any other record is no evidence, so a backup can be restored at any time.
# A running guard has marked the record by now, with who created it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-restores
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- $defaults | nindent 4 }}
    resourceRules:
      - {operations: [CREATE], {{ include "gitonly.records" . }}}
  matchConditions:
    - name: not-the-guard
      expression: request.userInfo.username != {{ toJson $guard }}
  validations:
    - message: no guard answers to mark this record as restored. Wait for one, or give the record the label gitonly.dev/seal=restored
      reason: Forbidden
      expression: "'gitonly.dev/seal' in object.metadata.?labels.orValue({})"
    - message: no guard answers to note who restores this record. Wait for one, or remove the annotation gitonly.dev/created-by
      reason: Forbidden
      expression: object.metadata.?annotations[?'gitonly.dev/created-by'].orValue(request.userInfo.username) == request.userInfo.username
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-restores
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-restores
  validationActions: [Deny]
---
# Deleting a CRD deletes its records. A running guard refuses that first, and records the attempt.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-crds
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- $defaults | nindent 4 }}
    resourceRules:
      - {operations: [DELETE], apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions], scope: "*"}
  validations:
    - message: >-
        deleting this CRD would delete gitonly's records. To remove gitonly: save them with `kubectl gitonly audit -A -o json`,
        uninstall its chart from the namespace {{ .Release.Namespace }}, and then delete the CRDs
      reason: Forbidden
      expression: |-
        oldObject.spec.group != 'gitonly.dev' || {{ include "gitonly.isEmergency" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-crds
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-crds
  validationActions: [Deny]
---
# No webhook is told of a change to a webhook configuration, but a policy is. This one never refuses:
# deleting the webhooks is an admin's way out of trouble.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-webhooks
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    {{- $defaults | nindent 4 }}
    resourceRules:
      - operations: [UPDATE, DELETE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        scope: "*"
  matchConditions:
    - name: the-guards
      expression: oldObject.metadata.name in {{ list $name (printf "zz-%s" $name) | toJson }}
    # It publishes its CA and its secret path there.
    - name: not-the-guard
      expression: request.userInfo.username != {{ toJson $guard }}
  validations:
    - expression: request.operation == 'UPDATE' && object.?webhooks == oldObject.?webhooks
      message: this changes gitonly's webhooks, and is noted in the API server's audit log. While one is missing or altered, reports show a gap in coverage
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-webhooks
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-webhooks
  validationActions: [Warn, Audit]
