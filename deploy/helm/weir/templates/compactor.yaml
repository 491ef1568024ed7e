{{- if not (has .Values.compactor.mode (list "sidecar" "standalone" "none")) }}
{{- fail "compactor.mode must be sidecar, standalone or none" }}
{{- end }}
{{- if eq .Values.compactor.mode "standalone" }}
{{- $pod := dict "root" . "component" "compactor" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "weir.name" . }}-compactor
  labels:
    {{- include "weir.selector" $pod | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "weir.selector" $pod | nindent 6 }}
  template:
    {{- include "weir.pod" $pod | nindent 4 }}
      containers:
        {{- include "weir.compactor" . | nindent 8 }}
{{- end }}
