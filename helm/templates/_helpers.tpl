{{/* Short enough that a StatefulSet's revision label still fits after "-postgresql". */}}
{{- define "datastreams.name" -}}
{{- $name := ternary .Release.Name (printf "%s-datastreams" .Release.Name) (contains "datastreams" .Release.Name) -}}
{{- $name | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "datastreams.secret" -}}
{{- .Values.existingSecret | default (include "datastreams.name" .) -}}
{{- end }}

{{- define "datastreams.image" -}}
{{- .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion -}}
{{- end }}

{{/* This and the next take a list: the root context and a component. */}}
{{- define "datastreams.selector" -}}
app.kubernetes.io/name: datastreams
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "datastreams.labels" -}}
{{ include "datastreams.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Takes the number of the image's user. */}}
{{- define "datastreams.podSecurity" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "datastreams.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes values with a size, a storageClass and perhaps an accessMode. */}}
{{- define "datastreams.claim" -}}
accessModes: [{{ .accessMode | default "ReadWriteOnce" }}]
{{- with .storageClass }}
storageClassName: {{ . | quote }}
{{- end }}
resources:
  requests: {storage: {{ .size }}}
{{- end }}

{{/* A StatefulSet's Service, open to this release's pods alone. Takes root, component and port. */}}
{{- define "datastreams.privateService" -}}
{{- $root := index . 0 }}{{ $component := index . 1 }}{{ $port := index . 2 -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "datastreams.name" $root }}-{{ $component }}
  labels: {{- include "datastreams.labels" (list $root $component) | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "datastreams.selector" (list $root $component) | nindent 4 }}
  ports:
    - {name: {{ $component }}, port: {{ $port }}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "datastreams.name" $root }}-{{ $component }}
  labels: {{- include "datastreams.labels" (list $root $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "datastreams.selector" (list $root $component) | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: {{ $root.Release.Name | quote }}}
        - podSelector:
            matchLabels: {datastreams/client-of: {{ $root.Release.Name | quote }}}
      ports:
        - port: {{ $port }}
{{- end }}
