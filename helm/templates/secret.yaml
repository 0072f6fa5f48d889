{{- if not .Values.existingSecret }}
{{- $name := include "datastreams.name" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "datastreams.labels" (list . "secret") | nindent 4 }}
  annotations:
    # The database's volume outlives the release, and is useless without its password.
    helm.sh/resource-policy: keep
data:
  API_USERNAME: {{ $kept.API_USERNAME | default (b64enc "api") | quote }}
  SECRET_KEY: {{ $kept.SECRET_KEY | default (randAlphaNum 64 | b64enc) | quote }}
  {{- range list "ADMIN_PASSWORD" "API_PASSWORD" "DATABASE_PASSWORD" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 32 | b64enc) | quote }}
  {{- end }}
{{- end }}
