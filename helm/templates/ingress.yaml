{{- if .Values.ingress.enabled }}
{{- $ingress := .Values.ingress }}
{{- $host := required "ingress.host is needed when ingress.enabled is true." $ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "datastreams.name" . }}
  labels: {{- include "datastreams.labels" (list . "site") | nindent 4 }}
  annotations:
    {{- range $name, $value := $ingress.annotations }}
    {{ $name }}: {{ $value | quote }}
    {{- else }} {}
    {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {hosts: [{{ $host | quote }}], secretName: {{ . | quote }}}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "datastreams.name" . }}, port: {name: http}}
{{- end }}
