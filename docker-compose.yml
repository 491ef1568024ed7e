# A whole installation on one machine: docker compose up --build
# Grafana is at http://localhost:3000. The credentials below are for this demo alone.
name: weir

x-weir: &weir
  image: weir
  pull_policy: build
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  mem_limit: 1g
  stop_grace_period: 30s
  volumes:
    - ./deploy/compose/weir.yaml:/etc/weir/weir.yaml:ro
  environment:
    AWS_ACCESS_KEY_ID: weir-demo
    AWS_SECRET_ACCESS_KEY: weir-demo-secret
    AWS_EC2_METADATA_DISABLED: "true"
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    OTEL_METRIC_EXPORT_INTERVAL: "10000"
  depends_on:
    s3:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.1.2
    volumes:
      - kafka:/var/lib/kafka/data
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_NUM_PARTITIONS: 4
    ports:
      - 127.0.0.1:9092:9092
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 10s
      timeout: 20s
      retries: 12

  s3:
    # Silo is a maintained fork of MinIO, whose own images are no longer published.
    image: pgsty/silo:RELEASE.2026-09-16T00-00-00Z
    # A folder of the data directory is a bucket.
    entrypoint: sh -c "mkdir -p /data/lake && exec silo server /data"
    volumes:
      - lake:/data
    environment:
      MINIO_ROOT_USER: weir-demo
      MINIO_ROOT_PASSWORD: weir-demo-secret
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    ports:
      - 127.0.0.1:9000:9000
    healthcheck:
      test: mc ready local
      interval: 5s
      retries: 12

  producer:
    image: apache/kafka:4.1.2
    volumes:
      - ./deploy/compose/events.sh:/events.sh:ro
    entrypoint: sh -c "sh /events.sh | /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:19092 --topic clicks"
    init: true
    depends_on:
      kafka:
        condition: service_healthy

  ingester:
    <<: *weir
    command: ingest --listen 0.0.0.0:9464
    ports:
      - 127.0.0.1:9464:9464

  compactor:
    <<: *weir
    image: weir-compactor
    command: compact --listen 0.0.0.0:9465
    ports:
      - 127.0.0.1:9465:9465

  collector:
    image: otel/opentelemetry-collector-contrib:0.135.0
    volumes:
      - ./deploy/compose/collector.yaml:/etc/otelcol-contrib/config.yaml:ro

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports:
      - 127.0.0.1:9090:9090

  jaeger:
    image: jaegertracing/jaeger:2.10.0
    ports:
      - 127.0.0.1:16686:16686

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Editor
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/weir/dashboards/weir.json
    volumes:
      - ./deploy/compose/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/weir.yaml:ro
      - ./deploy/compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/weir.yaml:ro
      - ./deploy/grafana:/etc/weir/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000

volumes:
  kafka:
  lake:
