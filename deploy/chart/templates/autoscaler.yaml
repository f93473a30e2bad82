{{- with .Values.autoscaling }}
{{- if .enabled -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "wasmgate.metadata" (dict "root" $ "name" "wasmgate") }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: wasmgate}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int .targetCPUUtilizationPercentage }}}
{{- end }}
{{- end }}
