{{- define "weir.name" -}}
{{- ternary .Release.Name (printf "%s-weir" .Release.Name) (contains "weir" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "weir.labels" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "weir.config" -}}
{{- .Values.configText | default (toYaml .Values.config) -}}
{{- end }}

{{/* Takes root and component. */}}
{{- define "weir.selector" -}}
{{ include "weir.labels" .root }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* A pod template up to its containers. Takes root and component. */}}
{{- define "weir.pod" -}}
{{- $values := .root.Values -}}
metadata:
  labels:
    {{- include "weir.selector" . | nindent 4 }}
    {{- if $values.identity.azure.clientId }}
    azure.workload.identity/use: "true"
    {{- end }}
  annotations:
    checksum/config: {{ include "weir.config" .root | sha256sum }}
    {{- with $values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  serviceAccountName: {{ $values.serviceAccount.name | default (include "weir.name" .root) }}
  # A Service named weir would otherwise set WEIR_* variables.
  enableServiceLinks: false
  # Weir takes up to 25 s to commit its last batch.
  terminationGracePeriodSeconds: 40
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    seccompProfile:
      type: RuntimeDefault
  {{- range $key, $value := pick $values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{ $key }}:
    {{- toYaml $value | nindent 4 }}
  {{- end }}
  {{- end }}
  volumes:
    - name: config
      configMap:
        name: {{ include "weir.name" .root }}
    {{- with $values.secrets.files }}
    - name: secrets
      secret:
        secretName: {{ . }}
    {{- end }}
{{- end }}

{{/* Takes root, name, args and resources; for a service also port. */}}
{{- define "weir.container" -}}
{{- $values := .root.Values -}}
- name: {{ .name }}
  image: {{ $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}
  imagePullPolicy: {{ $values.image.pullPolicy }}
  args: {{ toJson .args }}
  {{- with $values.env }}
  env:
    {{- range $name, $value := . }}
    - name: {{ $name }}
      value: {{ quote $value }}
    {{- end }}
  {{- end }}
  {{- with $values.secrets.envFrom }}
  envFrom:
    - secretRef:
        name: {{ . }}
  {{- end }}
  volumeMounts:
    - name: config
      mountPath: /etc/weir
    {{- if $values.secrets.files }}
    - name: secrets
      mountPath: /etc/weir-secrets
    {{- end }}
  resources:
    {{- toYaml .resources | nindent 4 }}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
  {{- with .port }}
  ports:
    - name: {{ $.name }}
      containerPort: {{ . }}
  livenessProbe:
    httpGet:
      path: /healthz
      port: {{ . }}
    periodSeconds: 20
    timeoutSeconds: 10
    failureThreshold: 6
  readinessProbe:
    httpGet:
      path: /readyz
      port: {{ . }}
    timeoutSeconds: 10
  {{- end }}
{{- end }}

{{- define "weir.compactor" -}}
{{- $args := list "compact" "--listen" "0.0.0.0:9465" -}}
{{ include "weir.container" (dict "root" . "name" "compactor" "args" $args "port" 9465 "resources" .Values.compactor.resources) }}
{{- end }}
