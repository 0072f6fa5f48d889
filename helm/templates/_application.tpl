{{/* The variables that are not secret. Takes the root context and the address of the receivers. */}}
{{- define "datastreams.variables" -}}
{{- $receivers := printf "http://%s" (last .) }}
{{- with first . }}
{{- $name := include "datastreams.name" . }}
{{- $service := printf "%s.%s" $name .Release.Namespace }}
{{- $hosts := list $name $service (print $service ".svc") (print $service ".svc.cluster.local") .Values.ingress.host }}
{{- $kafka := .Values.kafka.external }}
ALLOWED_HOSTS: {{ concat $hosts .Values.allowedHosts | compact | join "," | quote }}
HTTPS: {{ or .Values.https (and .Values.ingress.enabled (ne .Values.ingress.tlsSecret "")) | quote }}
OPEN_PATHS: {{ join "," .Values.openPaths | quote }}
DATASTREAMS: {{ toJson .Values.settings | quote }}
DATASTREAMS_OWN_SERVICE: {{ $name }}:8000
DATASTREAMS_STATE_DIR: /var/lib/datastreams/state
FLIGHTS_DIR: /var/lib/datastreams/files/flights
REST_ENDPOINT_URL: {{ .Values.restEndpointUrl | default $receivers | quote }}
SOAP_ENDPOINT_URL: {{ .Values.soapEndpointUrl | default (print $receivers "/ws/orders") | quote }}
KAFKA_BOOTSTRAP_SERVERS: {{ $kafka.bootstrapServers | default (printf "%s-kafka:9092" $name) | quote }}
{{- if $kafka.bootstrapServers }}
KAFKA_OPTION_SECURITY_PROTOCOL: {{ if $kafka.saslSecret }}SASL_{{ end }}{{ ternary "SSL" "PLAINTEXT" $kafka.tls }}
{{- if $kafka.saslSecret }}
KAFKA_OPTION_SASL_MECHANISM: {{ $kafka.saslMechanism }}
{{- end }}
{{- if $kafka.caSecret }}
KAFKA_OPTION_SSL_CA_LOCATION: /etc/kafka-ca/ca.crt
{{- end }}
{{- end }}
{{- if not .Values.postgresql.external.urlSecret }}
DATABASE_URL: postgresql://datastreams@{{ $name }}-postgresql:5432/datastreams
{{- end }}
{{- end }}
{{- end }}

{{/* What the application's containers share. Takes a dict of root, receivers, resources, files. */}}
{{- define "datastreams.container" -}}
{{- $values := .root.Values -}}
image: {{ include "datastreams.image" .root | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
{{ include "datastreams.containerSecurity" . }}
resources: {{- toYaml .resources | nindent 2 }}
envFrom:
  - secretRef: {name: {{ include "datastreams.secret" .root | quote }}}
env:
  {{- $variables := include "datastreams.variables" (list .root .receivers) | fromYaml }}
  {{- range $name, $value := mergeOverwrite $variables $values.env }}
  - {name: {{ $name | quote }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
  {{- end }}
  {{- with $values.postgresql.external.urlSecret }}
  - name: DATABASE_URL
    valueFrom: {secretKeyRef: {name: {{ . | quote }}, key: DATABASE_URL}}
  # The chart's own password must not replace the one in that URL.
  - {name: DATABASE_PASSWORD, value: ""}
  {{- end }}
  {{- with $values.kafka.external.saslSecret }}
  - name: KAFKA_OPTION_SASL_USERNAME
    valueFrom: {secretKeyRef: {name: {{ . | quote }}, key: username}}
  - name: KAFKA_OPTION_SASL_PASSWORD
    valueFrom: {secretKeyRef: {name: {{ . | quote }}, key: password}}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: state, mountPath: /var/lib/datastreams/state}
  {{- if .files }}
  - {name: files, mountPath: /var/lib/datastreams/files}
  {{- end }}
  {{- if $values.kafka.external.caSecret }}
  - {name: kafka-ca, mountPath: /etc/kafka-ca, readOnly: true}
  {{- end }}
{{- end }}

{{/* Takes a dict of root, name, component, command, pipelines, replicas, resources, receivers. */}}
{{- define "datastreams.deployment" -}}
{{- $root := .root }}
{{- $files := has "event-to-file" .pipelines }}
{{- $container := include "datastreams.container" (set . "files" $files) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  labels: {{- include "datastreams.labels" (list $root .component) | nindent 4 }}
spec:
  replicas: {{ .replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "datastreams.selector" (list $root .component) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "datastreams.labels" (list $root .component) | nindent 8 }}
        datastreams/metrics: "true"
        datastreams/files: {{ $files | quote }}
    spec:
      {{- include "datastreams.podSecurity" 10001 | nindent 6 }}
      # 5 s to leave the Service, 10 s to shut down, and some to spare.
      terminationGracePeriodSeconds: 30
      {{- with $root.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      {{- if and $files (eq $root.Values.files.accessMode "ReadWriteOnce") }}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
                  datastreams/files: "true"
      {{- end }}
      initContainers:
        # Pods take turns under a database lock, so the first migrates and the rest find it done.
        - name: prepare
          args: [prepare]
          {{- $container | nindent 10 }}
      containers:
        - name: datastreams
          args: [{{ .command }}, --port, "8000", --only, {{ join "," .pipelines | quote }}]
          {{- $container | nindent 10 }}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests still arrive until every proxy has heard that the pod is going.
            preStop: {sleep: {seconds: 5}}
      volumes:
        - {name: tmp, emptyDir: {}}
        # Stores are restored from their changelogs, so they need not outlive the pod.
        - {name: state, emptyDir: {}}
        {{- if $files }}
        - name: files
          persistentVolumeClaim: {claimName: {{ include "datastreams.name" $root }}-files}
        {{- end }}
        {{- with $root.Values.kafka.external.caSecret }}
        - name: kafka-ca
          secret: {secretName: {{ . | quote }}}
        {{- end }}
{{- end }}
