{{- if not .Values.postgresql.external.urlSecret }}
{{- $name := printf "%s-postgresql" (include "datastreams.name" .) }}
{{- include "datastreams.privateService" (list . "postgresql" 5432) }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "datastreams.labels" (list . "postgresql") | nindent 4 }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "datastreams.selector" (list . "postgresql") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "datastreams.selector" (list . "postgresql") | nindent 8 }}
    spec:
      {{- include "datastreams.podSecurity" 999 | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: postgresql
          image: {{ .Values.postgresql.image | quote }}
          args: [--wal_level=logical, --max_connections=200]
          env:
            - {name: POSTGRES_USER, value: datastreams}
            - {name: POSTGRES_DB, value: datastreams}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ include "datastreams.secret" . | quote }}
                  key: DATABASE_PASSWORD
          {{- include "datastreams.containerSecurity" . | nindent 10 }}
          resources: {{- toYaml .Values.postgresql.resources | nindent 12 }}
          ports:
            - {name: postgresql, containerPort: 5432}
          # Over TCP, since the server that the image starts for its set-up has only a socket.
          {{- $probe := "exec: {command: [pg_isready, --host=127.0.0.1, --port=5432, --username=datastreams]}, timeoutSeconds: 5" }}
          startupProbe: { {{- $probe }}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: { {{- $probe }}, failureThreshold: 6}
          readinessProbe: { {{- $probe }}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: run, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: run, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {{- include "datastreams.claim" .Values.postgresql | nindent 8 }}
{{- end }}
