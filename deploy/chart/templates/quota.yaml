{{- if hasPrefix "system-" (.Values.priorityClassName | default "") -}}
# GKE admits pods of a system priority class only into a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
{{ include "wasmgate.metadata" (dict "root" . "name" "wasmgate") }}
spec:
  hard: {pods: {{ (.Values.agent).enabled | default false | ternary "50000" "500" | quote }}}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.priorityClassName }}]}
{{- end }}
