# One workload for each role, on a Strimzi cluster `events` with a SCRAM user `shop`, watched by Prometheus.
kafka:
  brokers: events-kafka-bootstrap:9093
  partitions: 12
  replicationFactor: 3
  sasl: {mechanism: SCRAM-SHA-512, username: shop, secret: shop}
  tls: {caSecret: events-cluster-ca-cert}

workers:
  replicas: 2
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}

roles:
  sense:
    autoscaling: {enabled: true, minReplicas: 2}
  rules:
    autoscaling: {enabled: true, minReplicas: 2}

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
