{{- if not .Values.serviceAccount.name }}
{{- $annotations := deepCopy .Values.serviceAccount.annotations }}
{{- range $key, $value := dict
  "eks.amazonaws.com/role-arn" .Values.identity.aws.roleArn
  "azure.workload.identity/client-id" .Values.identity.azure.clientId
  "azure.workload.identity/tenant-id" .Values.identity.azure.tenantId
  "iam.gke.io/gcp-service-account" .Values.identity.gcp.serviceAccount }}
{{- if $value }}
{{- $_ := set $annotations $key $value }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "weir.name" . }}
  labels:
    {{- include "weir.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $annotations | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
