{{- if hasPrefix "system-" (.Values.priorityClassName | default "") -}}
# GKE admits pods of a system priority class only into a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
{{ include "wasmgate.metadata" (dict "root" . "name" "wasmgate") }}
spec:
  hard: {pods: "500"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.priorityClassName }}]}
{{- end }}
