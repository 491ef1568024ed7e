{{- $pod := dict "root" . "component" "optimize" }}
{{- range $index, $job := .Values.optimizeJobs }}
{{- $args := list "table" "optimize" "-p" (required "each of optimizeJobs needs a pipeline" $job.pipeline) }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "weir.name" $ }}-optimize-{{ $index }}
  labels:
    {{- include "weir.selector" $pod | nindent 4 }}
spec:
  schedule: {{ required "each of optimizeJobs needs a schedule" $job.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        {{- include "weir.pod" $pod | nindent 8 }}
          restartPolicy: Never
          containers:
            {{- include "weir.container" (dict "root" $ "name" "optimize" "args" $args "resources" $.Values.compactor.resources) | nindent 12 }}
{{- end }}
