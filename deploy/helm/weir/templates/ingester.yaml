{{- $pod := dict "root" . "component" "ingester" }}
{{- $args := list "ingest" "--listen" "0.0.0.0:9464" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "weir.name" . }}
  labels:
    {{- include "weir.selector" $pod | nindent 4 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.ingester.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "weir.selector" $pod | nindent 6 }}
  template:
    {{- include "weir.pod" $pod | nindent 4 }}
      containers:
        {{- include "weir.container" (dict "root" . "name" "ingester" "args" $args "port" 9464 "resources" .Values.ingester.resources) | nindent 8 }}
        {{- if eq .Values.compactor.mode "sidecar" }}
        {{- include "weir.compactor" . | nindent 8 }}
        {{- end }}
