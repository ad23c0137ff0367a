# PostgreSQL, Kafka and Kafka Connect with Debezium, for development on one machine.
# Set `host = "postgres"` under [debezium] in outbox.toml; docs/debezium.md has the other steps.
#
# UNTESTED: the project's tests run these servers from their own packages, never from this file.
name: outbox

services:
  postgres:
    image: postgres:18
    command: postgres -c wal_level=logical -c max_slot_wal_keep_size=5GB
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the user postgres}
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username postgres
      interval: 2s
      retries: 30

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:29092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_NUM_PARTITIONS: 3
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:29092 --list
      interval: 10s
      retries: 12

  connect:
    image: quay.io/debezium/connect:3.7.1.Final
    depends_on:
      postgres: { condition: service_healthy }
      kafka: { condition: service_healthy }
    environment:
      BOOTSTRAP_SERVERS: kafka:29092
      GROUP_ID: connect
      CONFIG_STORAGE_TOPIC: connect_configs
      OFFSET_STORAGE_TOPIC: connect_offsets
      STATUS_STORAGE_TOPIC: connect_statuses
      CONNECT_CONFIG_PROVIDERS: env
      CONNECT_CONFIG_PROVIDERS_ENV_CLASS: org.apache.kafka.common.config.provider.EnvVarConfigProvider
      OUTBOX_DB_PASSWORD: ${OUTBOX_DB_PASSWORD:?choose a password for the role debezium}
    ports: ["127.0.0.1:8083:8083"]
