{{/* What runs a component. See _helpers.tpl for its fields. */}}
{{- define "wasmgate.workload" -}}
{{- $all := .root.Values }}
{{- if not .values.certificates.existingSecret }}
---
# The pods fill it in.
apiVersion: v1
kind: Secret
{{ include "wasmgate.metadata" (dict "root" .root "name" (printf "%s-certificates" .name)) }}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "wasmgate.metadata" . }}
spec:
  selector:
    {{- include "wasmgate.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: {{ int .values.metricsPort }}, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "wasmgate.metadata" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "wasmgate.selector" . | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "wasmgate.metadata" . }}
spec:
  {{- if not (and (eq .command "serve") $all.autoscaling.enabled) }}
  replicas: {{ int .values.replicas }}
  {{- end }}
  strategy:
    {{- if $all.hostNetwork }}
    # A new pod needs the old one's ports.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "wasmgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "wasmgate.selector" . | fromYaml) $all.podLabels | toYaml | nindent 8 }}
      {{- $evictable := dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "wasmgate-pod-cache" }}
      {{- with merge dict ($all.podAnnotations | default dict) (ternary $evictable dict (not (not $all.compileCache))) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "wasmgate.pod" . | nindent 6 }}
{{- end }}
