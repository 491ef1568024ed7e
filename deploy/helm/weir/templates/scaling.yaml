{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "weir.name" . }}
  labels:
    {{- include "weir.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "weir.name" . }}
  minReplicaCount: {{ $keda.minReplicas }}
  maxReplicaCount: {{ $keda.maxReplicas }}
  triggers:
    {{- range $keda.consumerGroups }}
    - type: kafka
      metadata:
        bootstrapServers: {{ quote $keda.bootstrapServers }}
        consumerGroup: {{ quote . }}
        lagThreshold: {{ int64 $keda.lagThreshold | quote }}
        {{- range $name, $value := $keda.metadata }}
        {{ $name }}: {{ quote $value }}
        {{- end }}
      {{- with $keda.authenticationRef }}
      authenticationRef:
        name: {{ . }}
      {{- end }}
    {{- end }}
{{- end }}
