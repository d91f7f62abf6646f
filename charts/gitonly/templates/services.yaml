apiVersion: v1
kind: Service
metadata:
  name: {{ include "gitonly.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
    app.kubernetes.io/component: webhook
spec:
  selector:
    {{- include "gitonly.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gitonly.fullname" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "gitonly.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.ports.metrics }}, targetPort: metrics}
