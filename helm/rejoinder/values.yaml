image:
  repository: rejoinder # build it from the Dockerfile, and push it where your cluster can pull it
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

kafka:
  brokers: "" # required: host:port, with commas between
  partitions: 4 # tasks in each role. An upgrade with another number rescales the application
  replicationFactor: null # of the topics that workers make; default: the cluster's
  securityProtocol: "" # default: follows from sasl and tls
  schemaRegistry: ""
  sasl:
    mechanism: "" # PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or AWS_MSK_IAM; for OAUTHBEARER, see `env`
    username: ""
    secret: "" # a Secret with the password, such as a Strimzi KafkaUser's
    passwordKey: password
  tls:
    caSecret: "" # such as Strimzi's <cluster>-cluster-ca-cert
    caKey: ca.crt
    clientSecret: "" # for mutual TLS, such as a Strimzi KafkaUser's
    certKey: user.crt
    keyKey: user.key

# Give at most one of files, existingConfigMap and path. With none, the chart runs an example.
application:
  name: "" # the prefix of topics, if the files have no `name`; default: the release's name
  files: {} # file name: text. One flat folder; --set-file 'application.files.app\.yaml=app.yaml' fills it
  existingConfigMap: ""
  path: "" # a folder in the image
  params: {} # values for the application's `params`
  deploy: true # whether each install, upgrade and rollback deploys these files as a new version
  reset: [] # rules whose state this upgrade may drop
  cold: false # whether what an upgrade adds or resets starts empty, and is not built from history
  learnHistory: false # whether the first start builds state from the sources' past without responding to it
  allowCommands: false # lets `command` sinks run programs

# Added to every container: for ${env:NAME} in sources and sinks, and further REJOINDER_ variables.
env: []
envFrom: []

logs:
  level: info
  format: json

# What every worker gets, unless its role says otherwise.
workers:
  replicas: 1 # with two or more, each task has a standby
  volume: # for the copies of state. By default it is on the node's disk, and lasts as long as the pod
    persistent: false # makes a StatefulSet, whose pods each keep a PersistentVolumeClaim
    size: 10Gi # of that claim
    storageClass: "" # default: the cluster's
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi} # a worker uses one core for rules, and a CPU limit would only stall its heartbeats
  env: []
  envFrom: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  maxUnavailable: 1 # of the disruption budget
  stopFirst: false # stops all old workers before it starts new ones, as an upgrade from 0.1.0 needs
  autoscaling: # with KEDA 2.10 or later
    enabled: false
    minReplicas: 1
    maxReplicas: null # default, and at most: kafka.partitions
    lagThreshold: 10000 # unread source records for each worker
    outboxLagThreshold: 500 # undelivered responses for each worker with the respond role

# Empty: one workload runs all roles. Otherwise one workload for each role, and every role must be listed:
# sense, each rule service, and respond if there is a webhook, mail or command sink. Each takes the keys of `workers`.
roles: {}

console:
  enabled: true
  replicas: 1
  secret: "" # a Secret with `editor-tokens`, and perhaps `viewer-tokens`; default: the chart makes one
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}
  env: []
  envFrom: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

jobs: # check, rescale, deploy and the test
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

serviceAccount:
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  tlsSecret: ""
  sourcePaths: [] # the paths of `http` sources, which lead to sense; all else leads to the console

networkPolicy:
  enabled: false
  from: [] # peers that may reach the pods, beside the release's own: Prometheus, an ingress controller
  egress: [] # rules for Kafka, the registry and sinks; DNS is added. Empty leaves egress open

monitoring:
  labels: {} # that your Prometheus selects by
  serviceMonitor: {enabled: false, interval: 30s}
  alerts: {enabled: false, behindSeconds: 300}
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
