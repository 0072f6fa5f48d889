apiVersion: v1
kind: Pod
metadata:
  name: {{ include "datastreams.name" . }}-test
  labels: {{- include "datastreams.labels" (list . "test") | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "datastreams.podSecurity" 10001 | nindent 2 }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ . | quote }}
    {{- end }}
  {{- end }}
  containers:
    - name: test
      image: {{ include "datastreams.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      {{- include "datastreams.containerSecurity" . | nindent 6 }}
      envFrom:
        - secretRef: {name: {{ include "datastreams.secret" . | quote }}}
      command: [python, -c]
      args:
        - |
          import os, requests

          login = (os.environ["API_USERNAME"].encode(), os.environ["API_PASSWORD"].encode())
          for path in ("/health/ready", "/admin/login/", "/ws/countries.wsdl", "/metrics"):
              url = "http://{{ include "datastreams.name" . }}:8000" + path
              headers = {"X-Forwarded-Proto": "https"}
              reply = requests.get(url, auth=login, headers=headers, timeout=30)
              print(path, reply.status_code)
              reply.raise_for_status()
