{{- if (.Values.agent).enabled }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "agent.enabled needs Kubernetes 1.30, whose admission policies keep each agent to its own Node; before that, annotate the Nodes as `wasmgate doctor --node` says" }}
{{- end }}
{{- $agent := dict "root" . "name" "wasmgate-agent" "command" "agent" }}
{{- $folders := .Values.agent.hostFolders | default (list "/run/systemd/resolve" "/run/NetworkManager") }}
apiVersion: v1
kind: ServiceAccount
{{ include "wasmgate.metadata" $agent }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "wasmgate.clusterMetadata" $agent }}
rules:
  # The admission policy below narrows this to three annotations of the agent's own Node.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [""], resources: [services], resourceNames: [kube-dns], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "wasmgate.clusterMetadata" $agent }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wasmgate-agent}
subjects:
  - {kind: ServiceAccount, name: wasmgate-agent, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "wasmgate.clusterMetadata" $agent }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:wasmgate-agent'
  variables:
    - name: own
      expression: "['wasmgate.dev/agent-resolv-conf', 'wasmgate.dev/agent-upstreams', 'wasmgate.dev/agent-loops']"
    - {name: new, expression: "object.metadata.?annotations.orValue({})"}
    - {name: old, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - message: an agent may change only the Node that it runs on
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
    - message: an agent may change only its own annotations
      expression: >-
        object.?spec == oldObject.?spec
        {{- range list "labels" "finalizers" "ownerReferences" }}
        && object.metadata.?{{ . }} == oldObject.metadata.?{{ . }}
        {{- end }}
        && variables.old.all(key, key in variables.own || key in variables.new)
        && variables.new.all(key, key in variables.own || variables.old[?key] == variables.new[?key])
    - message: an agent's annotation holds at most 256 characters
      expression: variables.own.all(key, size(variables.new[?key].orValue('')) <= 256)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "wasmgate.clusterMetadata" $agent }}
spec:
  policyName: wasmgate-agent
  validationActions: [Deny]
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "wasmgate.metadata" $agent }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  selector:
    matchLabels:
      {{- include "wasmgate.selector" $agent | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "wasmgate.selector" $agent | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: wasmgate-agent
      hostNetwork: true
      # The pod's own resolv.conf then shows what the kubelet gives CoreDNS.
      dnsPolicy: Default
      enableServiceLinks: false
      # The policies use only what every Linux node says.
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      {{- range $key := list "priorityClassName" "imagePullSecrets" }}
      {{- if get $.Values $key }}
      {{- pick $.Values $key | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "wasmgate.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [agent, --root=/host, --log-format=json, {{ printf "--log-level=%s" .Values.logLevel | quote }}]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with dig "resources" (include "wasmgate.laterDefaults" . | fromYaml).agentResources .Values.agent }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: resolv-conf, mountPath: /host/etc/resolv.conf, readOnly: true}
            {{- range $index, $folder := $folders }}
            - {name: folder-{{ $index }}, mountPath: {{ printf "/host%s" $folder | quote }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: resolv-conf, hostPath: {path: /etc/resolv.conf, type: File}}
        {{- range $index, $folder := $folders }}
        - {name: folder-{{ $index }}, hostPath: {path: {{ quote $folder }}, type: DirectoryOrCreate}}
        {{- end }}
{{- end }}
