# Prometheus rules for /metrics. docs/runbook.md has a section for each alert.
# Every replica reports the same gauges, so each rule takes one of them.
groups:
  - name: datastreams
    rules:
      - alert: DatastreamsUnreachable
        expr: absent(datastreams_database_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Datastreams process answers Prometheus.

      - alert: DatastreamsDatabaseDown
        expr: min by (namespace) (datastreams_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Datastreams cannot reach its database.

      - alert: DatastreamsKafkaDown
        expr: min by (namespace) (datastreams_kafka_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Datastreams cannot reach Kafka.

      - alert: DatastreamsPipelineDown
        expr: max by (namespace, pipeline) (datastreams_pipeline_state{state="down"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The pipeline {{ $labels.pipeline }} is down.

      - alert: DatastreamsPipelineBlocked
        expr: >-
          max by (namespace, pipeline) (datastreams_pipeline_state{state="paused"}) == 1
          unless max by (namespace, pipeline) (datastreams_paused_by_operator) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The pipeline {{ $labels.pipeline }} has paused itself and needs a person.

      - alert: DatastreamsLongOutage
        expr: max by (namespace, pipeline) (datastreams_pipeline_state{state="waiting"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The pipeline {{ $labels.pipeline }} has waited on an outage for 10 minutes.

      - alert: DatastreamsSourceStopped
        expr: max by (namespace, source) (datastreams_source_state{state=~"down|paused|waiting"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The source {{ $labels.source }} has stopped.

      - alert: DatastreamsDeadLetters
        expr: max by (namespace, pipeline) (datastreams_parked_records{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The pipeline {{ $labels.pipeline }} has {{ $value }} dead letters.

      - alert: DatastreamsLagging
        expr: max by (namespace, pipeline) (datastreams_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The pipeline {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind.

      - alert: DatastreamsRecordsNearExpiry
        # Unread for longer than it has left: half of the topic's retention is gone.
        expr: min by (namespace, pipeline) (datastreams_expiry_seconds < datastreams_lag_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Kafka may drop unread records of {{ $labels.pipeline }} in {{ $value | humanizeDuration }}.

      - alert: DatastreamsWalRetained
        expr: max by (namespace, source) (datastreams_retained_wal_bytes) > 2 * 1024 ^ 3
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: PostgreSQL keeps {{ $value | humanize1024 }}B of log for {{ $labels.source }}.
