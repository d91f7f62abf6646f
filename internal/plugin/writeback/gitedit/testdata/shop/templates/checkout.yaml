{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  labels:
    app.kubernetes.io/version: {{ $tag | quote }}
spec:
  replicas: {{ .Values.size }}
  revisionHistoryLimit: 3
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
      annotations:
        checksum/settings: {{ include (print $.Template.BasePath "/settings.yaml") . | sha256sum }}
    spec:
      terminationGracePeriodSeconds: {{ .Values.gracePeriod }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
      - name: app
        image: {{ .Values.image.repository }}:{{ $tag }}
        args:
        - serve
        {{- range .Values.extraArgs }}
        - {{ . | quote }}
        {{- end }}
        - --v={{ .Values.verbosity }}
        env:
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        - name: BANNER
          value: {{ .Values.banner | quote }}
        - name: JAVA_OPTS
          value: -Xss1m -Xmx{{ .Values.heapMegabytes }}m
        resources: {{- toYaml .Values.resources | nindent 10 }}
        {{- if .Values.probe.enabled }}
        livenessProbe:
          tcpSocket: {port: 8080}
        {{- end }}
