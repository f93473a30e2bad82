{{- define "wasmgate.monitoringMetadata" -}}
metadata:
  name: {{ .name }}
  namespace: {{ quote .root.Release.Namespace }}
  labels:
    {{- merge (include "wasmgate.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
{{- end }}
{{- if (.Values.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "wasmgate.monitoringMetadata" (dict "root" . "name" "wasmgate" "labels" .Values.prometheusRule.labels) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if (.Values.dashboard).enabled }}
{{- $labels := dig "labels" (include "wasmgate.laterDefaults" . | fromYaml).dashboardLabels .Values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "wasmgate.monitoringMetadata" (dict "root" . "name" "wasmgate-dashboard" "labels" $labels) }}
data:
  wasmgate.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
