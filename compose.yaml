# Kafka, a worker and the console, for trying things out. Kafka is at localhost:9092, the console at localhost:8470.
# APP names the application's folder under topologies/.
x-rejoinder: &rejoinder
  build: .
  image: rejoinder:0.1.0
  read_only: true
  tmpfs: [/tmp]
  volumes:
    - ./topologies:/project/topologies:ro
    - ./schemas:/project/schemas:ro
  depends_on: [kafka]

services:
  kafka:
    image: apache/kafka:4.2.2
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

  worker:
    <<: *rejoinder
    command: [worker, "/project/topologies/${APP:-order-deadlines}"]
    environment:
      REJOINDER_BROKERS: kafka:19092

  console:
    <<: *rejoinder
    command: [console, "/project/topologies/${APP:-order-deadlines}", --host=0.0.0.0]
    ports: ["127.0.0.1:8470:8470"]
    environment:
      REJOINDER_BROKERS: kafka:19092
      REJOINDER_CONSOLE_EDITOR_TOKENS: ${CONSOLE_TOKEN:?set CONSOLE_TOKEN to a secret of 16 characters or more}
