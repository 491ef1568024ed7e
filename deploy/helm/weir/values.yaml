image:
  # Build deploy/Dockerfile and push it where the cluster can pull it.
  repository: weir
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# weir.yaml. It goes into a ConfigMap, so write secrets as ${NAME} or ${file:/etc/weir-secrets/KEY}.
config:
  kafka:
    brokers: kafka:9092
  pipelines:
    - name: clicks
      source:
        topic: clicks
      table:
        location: s3://lake/clicks
# The same as text, in place of `config`. Helm sorts the keys of a map, so use this whenever you declare
# columns, whose order matters: --set-file configText=weir.yaml
configText: ""

secrets:
  # An existing Secret whose keys become environment variables, such as AWS_ACCESS_KEY_ID.
  envFrom: ""
  # An existing Secret whose keys become files under /etc/weir-secrets. Weir follows their rotation.
  files: ""

# For every container, such as OTEL_EXPORTER_OTLP_ENDPOINT or AWS_REGION.
env: {}

# The cloud identity that the pods run as, in place of keys. docs/clouds.md has the permissions that each needs.
identity:
  aws:
    # An IAM role that trusts the service account. EKS Pod Identity needs no value here.
    roleArn: ""
  azure:
    # A managed identity or an app with a federated credential for the service account.
    clientId: ""
    # By default, the cluster's.
    tenantId: ""
  gcp:
    # A Google service account to act as. Not needed where roles are granted to the Kubernetes one directly.
    serviceAccount: ""

serviceAccount:
  # An existing one to use, which must carry its identity's annotations. If empty, the chart makes one with these.
  name: ""
  annotations: {}

ingester:
  replicas: 1
  # memoryLimit is 80% of the memory limit, unless weir.yaml states it.
  resources:
    requests:
      cpu: 500m
      memory: 1Gi
    limits:
      memory: 1Gi

compactor:
  # sidecar: beside each ingester. standalone: one of its own, which suits several ingesters. none.
  mode: sidecar
  resources:
    requests:
      cpu: 250m
      memory: 768Mi
    limits:
      memory: 768Mi

# Runs `weir table optimize` on a schedule, to compact what is not sealed too.
# Each entry is {pipeline: NAME, schedule: "0 3 * * *"}.
optimizeJobs: []

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Scales ingesters on the lag of their consumer group. Needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 8
  bootstrapServers: kafka:9092
  consumerGroups: [weir-clicks]
  # Records for each replica. Lag rises until each flush, so keep this above what one flush interval brings.
  lagThreshold: 500000
  # More of the Kafka scaler's settings, and the name of a TriggerAuthentication.
  metadata: {}
  authenticationRef: ""

# Has the Prometheus Operator scrape /metrics.
podMonitor:
  enabled: false
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
