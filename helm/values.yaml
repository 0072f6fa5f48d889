image:
  repository: datastreams
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The main Deployment serves the endpoints and the admin, and runs these pipelines.
replicas: 1
pipelines: [database-to-rest, soap-to-db, event-to-file]
resources:
  requests: {cpu: 100m, memory: 384Mi}
  limits: {memory: 384Mi}

# Pipelines with a Deployment of their own, which the main one then leaves out. For example:
#   payments: {replicas: 2, resources: {limits: {memory: 512Mi}}}
dedicated: {}

# Where the examples deliver. Empty means the deployment's own receivers.
restEndpointUrl: ""
soapEndpointUrl: ""

# A Secret with SECRET_KEY, API_USERNAME, API_PASSWORD, ADMIN_PASSWORD and, for the chart's own
# PostgreSQL, DATABASE_PASSWORD. Every key becomes a variable. Empty means generate one.
existingSecret: ""

settings: {}  # the DATASTREAMS dict
env: {}  # more variables, such as SEARCH_URL or LOG_FORMAT
openPaths: []  # paths that need no credentials, such as /ws
allowedHosts: []  # beside localhost, the Service and the Ingress
https: false  # a proxy in front ends TLS; ingress.tlsSecret implies it

files:  # the volume of event-to-file
  size: 1Gi
  storageClass: ""
  accessMode: ReadWriteOnce  # which keeps the pods that use it on one node

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

serviceMonitor:
  enabled: false
  labels: {}

kafka:
  image: apache/kafka:4.4.0
  size: 8Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 768Mi}
    limits: {memory: 1Gi}
  external:
    bootstrapServers: ""  # if set, the chart runs no Kafka
    tls: true
    caSecret: ""  # a Secret with ca.crt, for a private authority
    saslSecret: ""  # a Secret with username and password
    saslMechanism: SCRAM-SHA-512

postgresql:
  image: postgres:18.6
  size: 8Gi
  storageClass: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 512Mi}
  external:
    urlSecret: ""  # a Secret with DATABASE_URL; if set, the chart runs no PostgreSQL
