{{- if .Values.tls.certManager.enabled }}
{{- $name := include "gitonly.fullname" . }}
{{- if not .Values.tls.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-issuer
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-issuer
  secretName: {{ $name }}-issuer
  duration: 87600h0m0s
  # With the same key, certificates from before and after a renewal of the CA both verify.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  ca: {secretName: {{ $name }}-issuer}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "gitonly.labels" . | nindent 4 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- .Values.tls.certManager.issuerRef | default (dict "kind" "Issuer" "name" $name) | toYaml | nindent 4 }}
{{- end }}
