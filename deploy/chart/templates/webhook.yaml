{{- define "wasmgate.webhookRights" -}}
clusterRules:
  # Without `create`, a pod that is draining cannot bring back what an uninstall has removed.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [wasmgate]
    verbs: [get, list, watch, update]
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
  - {apiGroups: [wasmgate.dev], resources: [wasmpolicies, wasmpolicyexceptions], verbs: [get, list, watch]}
  - {apiGroups: [wasmgate.dev], resources: [wasmpolicies/status, wasmpolicyexceptions/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces, nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], resourceNames: [kube-dns], verbs: [list, watch]}
  {{- range .Values.rbac.lookups }}
  - {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: [list, watch]}
  {{- end }}
  {{- if (.Values.scan).enabled }}
  - {apiGroups: [openreports.io], resources: [reports, clusterreports], resourceNames: [wasmgate], verbs: [list, create, patch, delete]}
  {{- range dig "resources" (include "wasmgate.laterDefaults" . | fromYaml).scanResources .Values.scan }}
  - {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: [list]}
  {{- end }}
  {{- end }}
rules:
  # Replicas tell each other through this Lease what they enforce.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [wasmgate], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    {{- with .Values.rbac.pullSecrets }}
    resourceNames: {{ toJson . }}
    {{- end }}
{{- end }}

{{- $webhook := dict "root" . "name" "wasmgate" "command" "serve" "values" .Values }}
{{- include "wasmgate.rbac" (merge (include "wasmgate.webhookRights" . | fromYaml) $webhook) }}
{{- include "wasmgate.workload" $webhook }}
{{- range list "Mutating" "Validating" }}
---
# The pods fill in the webhooks. The install owns the object, so it goes even if they are all dead.
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
{{ include "wasmgate.clusterMetadata" $webhook }}
  {{- with $.Values.webhookAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
