{{- if (.Values.link).enabled }}
{{- $guard := include "gitonly.fullname" . }}
{{- $link := .Values.link }}
{{- /* Another name than the guard's, so that its Service and its PodDisruptionBudget do not select the link. */}}
{{- $selector := dict "app.kubernetes.io/name" "gitonly-link" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $guard }}-link
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  # No write waits for the link, so one is enough. Two would overwrite each other's answers.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (deepCopy $selector) (default dict $link.podLabels) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $guard }}-link
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with $link.initContainers }}
      initContainers:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: link
          image: {{ include "gitonly.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - link
            - --config=/etc/gitonly/config.yaml
            - --namespace={{ .Release.Namespace }}
            - --name={{ $guard }}
            - --bind-address=$(BIND_ADDRESS)
          env:
            # Empty listens on every address of the pod.
            - name: BIND_ADDRESS
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- with $link.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          resources:
            {{- toYaml (default dict $link.resources) | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/gitonly, readOnly: true}
            {{- with $link.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ $guard }}
        {{- with $link.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
