apiVersion: v1
kind: ConfigMap
{{ include "wasmgate.metadata" (dict "root" . "name" "wasmgate-config") }}
data:
  {{- $config := .Values.config | default dict }}
  {{- dict "config.yaml" (kindIs "string" $config | ternary $config (toYaml $config)) | toYaml | nindent 2 }}
