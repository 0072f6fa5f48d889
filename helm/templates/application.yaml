{{- $name := include "datastreams.name" . }}
{{- $pipelines := .Values.pipelines }}
{{- range $pipeline, $own := .Values.dedicated }}
{{- $pipelines = without $pipelines $pipeline }}
{{- $slug := regexReplaceAll "[._]" (lower $pipeline) "-" }}
{{ include "datastreams.deployment" (dict
  "root" $ "name" (printf "%s-run-%s" $name $slug) "component" (print "run-" $slug)
  "command" "run" "pipelines" (list $pipeline) "receivers" (print $name ":8000")
  "replicas" (dig "replicas" 1 $own) "resources" ($own.resources | default $.Values.resources)) }}
---
{{- end }}
{{- if not $pipelines }}
{{- fail "Every pipeline is in `dedicated`: leave at least one to the main Deployment." }}
{{- end }}
{{ include "datastreams.deployment" (dict
  "root" . "name" $name "component" "site"
  "command" "serve" "pipelines" $pipelines "receivers" "127.0.0.1:8000"
  "replicas" .Values.replicas "resources" .Values.resources) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "datastreams.labels" (list . "site") | nindent 4 }}
spec:
  selector: {{- include "datastreams.selector" (list . "site") | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- if or (has "event-to-file" $pipelines) (hasKey .Values.dedicated "event-to-file") }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}-files
  labels: {{- include "datastreams.labels" (list . "files") | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec: {{- include "datastreams.claim" .Values.files | nindent 2 }}
{{- end }}
