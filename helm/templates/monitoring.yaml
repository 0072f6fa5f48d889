{{- if .Values.serviceMonitor.enabled }}
{{- $name := include "datastreams.name" . }}
# Covers the dedicated Deployments too, and pods that are not ready, whose figures matter most.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  labels: {{- include "datastreams.labels" (list . "metrics") | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
    datastreams/metrics: "true"
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels:
    {{- include "datastreams.labels" (list . "metrics") | nindent 4 }}
    {{- range $label, $value := .Values.serviceMonitor.labels }}
    {{ $label }}: {{ $value | quote }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "datastreams.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      basicAuth:
        username: {name: {{ include "datastreams.secret" . | quote }}, key: API_USERNAME}
        password: {name: {{ include "datastreams.secret" . | quote }}, key: API_PASSWORD}
{{- end }}
