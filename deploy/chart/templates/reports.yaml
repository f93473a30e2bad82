{{- if (.Values.scan).enabled -}}
# Whoever may view a namespace may read its report.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wasmgate-reports
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- include "wasmgate.labels" . | nindent 4 }}
rules:
  - {apiGroups: [openreports.io], resources: [reports], verbs: [get, list, watch]}
{{- end }}
