{{- if not .Values.kafka.external.bootstrapServers }}
{{- $name := printf "%s-kafka" (include "datastreams.name" .) }}
{{- include "datastreams.privateService" (list . "kafka" 9092) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "datastreams.labels" (list . "kafka") | nindent 4 }}
data:
  server.properties: |
    process.roles=broker,controller
    node.id=1
    listeners=PLAINTEXT://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
    advertised.listeners=PLAINTEXT://{{ $name }}.{{ .Release.Namespace }}.svc:9092
    controller.listener.names=CONTROLLER
    controller.quorum.voters=1@127.0.0.1:9093
    log.dirs=/var/lib/kafka/data/logs
    log.cleaner.dedupe.buffer.size=16777216
    group.initial.rebalance.delay.ms=0
    offsets.topic.num.partitions=4
    offsets.topic.replication.factor=1
    transaction.state.log.num.partitions=4
    transaction.state.log.replication.factor=1
    transaction.state.log.min.isr=1
    share.coordinator.state.topic.replication.factor=1
    share.coordinator.state.topic.min.isr=1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "datastreams.labels" (list . "kafka") | nindent 4 }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "datastreams.selector" (list . "kafka") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "datastreams.selector" (list . "kafka") | nindent 8 }}
    spec:
      {{- include "datastreams.podSecurity" 1000 | nindent 6 }}
      terminationGracePeriodSeconds: 60
      # Java is called directly, as the image's own scripts write to its root file system.
      initContainers:
        - name: format
          {{- include "datastreams.kafkaContainer" . | nindent 10 }}
          args:
            - kafka.tools.StorageTool
            - format
            - --ignore-formatted
            - --cluster-id={{ sha256sum $name | trunc 21 }}A
            - --config=/etc/datastreams/server.properties
      containers:
        - name: kafka
          {{- include "datastreams.kafkaContainer" . | nindent 10 }}
          args: [kafka.Kafka, /etc/datastreams/server.properties]
          ports:
            - {name: kafka, containerPort: 9092}
          startupProbe: {tcpSocket: {port: kafka}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {tcpSocket: {port: kafka}, failureThreshold: 6}
          readinessProbe: {tcpSocket: {port: kafka}}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ $name }}}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {{- include "datastreams.claim" .Values.kafka | nindent 8 }}
{{- end }}

{{- define "datastreams.kafkaContainer" -}}
image: {{ .Values.kafka.image | quote }}
command: [java, -XX:MaxRAMPercentage=50, -Dlog4j2.level=WARN, -cp, "/opt/kafka/libs/*"]
{{ include "datastreams.containerSecurity" . }}
resources: {{- toYaml .Values.kafka.resources | nindent 2 }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: config, mountPath: /etc/datastreams}
  - {name: data, mountPath: /var/lib/kafka/data}
{{- end }}
