{{- $name := include "gitonly.fullname" . }}
{{- /* The API server's defaults are spelled out, so that an engine that installs this chart sees no drift. */}}
{{- $defaults := dict "matchPolicy" "Equivalent" "namespaceSelector" dict "objectSelector" dict | toYaml }}
# Who may write what the guard and the link believe. A verdict can rest on each of these, so RBAC's wildcards are not enough.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-hubs
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- $defaults | nindent 4 }}
    resourceRules:
      - {operations: [CREATE, UPDATE], apiGroups: [gitonly.dev], apiVersions: ["*"], resources: [hubs, mirrors, mirrors/status, spokes, rosters], scope: "*"}
      # A mirror that is gone proves an orphan.
      - {operations: [DELETE], apiGroups: [gitonly.dev], apiVersions: ["*"], resources: [mirrors], scope: "*"}
  variables:
    - {name: resource, expression: "request.resource.resource + '/' + request.?subResource.orValue('')"}
    - {name: identities, expression: "[dyn(object), dyn(oldObject)].filter(version, version != null).map(version, version.spec.identity)"}
    - name: isOwnIdentity
      expression: >-
        variables.identities.all(identity, identity.contains('*')
          ? identity.matches('^arn:aws[a-z-]*:sts::[0-9]+:assumed-role/[^/*]+/[*]$') && request.userInfo.username.startsWith(identity.replace('*', ''))
          : identity == request.userInfo.username && !identity.startsWith('group:'))
  validations:
    - message: only a hub's link writes a Hub or a Mirror, under its own identity and with the verb link. To unlink a hub, delete its Hub
      reason: Forbidden
      expression: >-
        !(variables.resource in ['hubs/', 'mirrors/']) ||
        request.operation == 'DELETE' && {{ include "gitonly.isSystem" . }} ||
        variables.isOwnIdentity && authorizer.group('gitonly.dev').resource('hubs').check('link').allowed()
    - message: only the guard writes the Roster, or asks anything of a hub
      reason: Forbidden
      expression: >-
        !(variables.resource in ['rosters/', 'mirrors/status']) || {{ include "gitonly.isGuard" . }}
    - message: only the link writes a Spoke
      reason: Forbidden
      expression: >-
        variables.resource != 'spokes/' || {{ include "gitonly.isLink" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-hubs
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-hubs
  validationActions: [Deny]
