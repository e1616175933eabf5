# One workload for each role, on a Strimzi cluster `events` with a SCRAM user `shop`, watched by Prometheus.
kafka:
  brokers: events-kafka-bootstrap:9093
  partitions: 12
  replicationFactor: 3
  sasl: {mechanism: SCRAM-SHA-512, username: shop, secret: shop}
  tls: {caSecret: events-cluster-ca-cert}

workers:
  replicas: 2
  # volume: {persistent: true, size: 50Gi} # if the state is too large for the nodes' own disks
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}

roles:
  sense:
    autoscaling: {enabled: true, minReplicas: 2}
  rules:
    autoscaling: {enabled: true, minReplicas: 2}
  # An application with a webhook, mail or command sink also needs this role, and an `egress` rule for each target.
  # respond:
  #   autoscaling: {enabled: true, minReplicas: 2}

# This governs only the release's pods. KEDA talks to Kafka, so if the Kafka resource's listener has
# `networkPolicyPeers`, they must admit KEDA's namespace as well as this one.
networkPolicy:
  enabled: true
  from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  egress:
    - to: [{podSelector: {matchLabels: {strimzi.io/cluster: events}}}]

monitoring:
  serviceMonitor: {enabled: true}
  alerts: {enabled: true}
  dashboard: {enabled: true}
