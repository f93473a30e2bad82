{{/*
A cluster has one wasmgate, so objects have fixed names. Most templates take a component:
  root     the chart's context
  name     the name of its objects
  command  serve, bridge or agent
  values   its replicas, resources, ports, extraArgs and certificates
*/}}

{{/* `helm upgrade --reuse-values` ignores values.yaml, so a release from before these values lacks their defaults. */}}
{{- define "wasmgate.laterDefaults" -}}
scanResources:
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims, pods, replicationcontrollers, services]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets]}
  - {apiGroups: [batch], resources: [cronjobs, jobs]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses]}
dashboardLabels: {grafana_dashboard: "1"}
agentResources:
  requests: {cpu: 1m, memory: 16Mi}
  limits: {memory: 64Mi}
{{- end }}

{{- define "wasmgate.selector" -}}
app.kubernetes.io/name: wasmgate
app.kubernetes.io/component: {{ eq .command "serve" | ternary "webhook" .command }}
{{- end }}

{{- define "wasmgate.labels" -}}
app.kubernetes.io/name: wasmgate
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "wasmgate.clusterMetadata" -}}
metadata:
  name: {{ .name }}
  labels:
    {{- include "wasmgate.labels" .root | nindent 4 }}
{{- end }}

{{- define "wasmgate.metadata" -}}
{{ include "wasmgate.clusterMetadata" . }}
  namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "wasmgate.image" -}}
{{- with .Values.image }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* Takes a component with clusterRules and rules too. */}}
{{- define "wasmgate.rbac" -}}
{{- $rules := .rules }}
{{- if not .values.certificates.existingSecret }}
{{- $verbs := list "get" "list" "watch" "update" }}
{{- $secret := printf "%s-certificates" .name }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $secret) "verbs" $verbs) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "wasmgate.metadata" . }}
{{- range $kind := list "ClusterRole" "Role" }}
{{- $metadata := include (eq $kind "Role" | ternary "wasmgate.metadata" "wasmgate.clusterMetadata") $ }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules:
  {{- eq $kind "Role" | ternary $rules $.clusterRules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.name }}, namespace: {{ $.root.Release.Namespace | quote }}}
{{- end }}
{{- end }}
