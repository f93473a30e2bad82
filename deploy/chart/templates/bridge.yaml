{{/* For each APIService: the kinds that need it, and the first release that does not serve it itself. */}}
{{- define "wasmgate.bridgeVersions" -}}
v1beta1.extensions: {kinds: ingresses, removedIn: "1.22"}
v1beta1.networking.k8s.io: {kinds: ingresses, removedIn: "1.22"}
v1beta1.apps: {kinds: workloads, removedIn: "1.16"}
v1beta2.apps: {kinds: workloads, removedIn: "1.16"}
v1beta1.batch: {kinds: cronjobs, removedIn: "1.25"}
v1beta1.policy: {kinds: poddisruptionbudgets, removedIn: "1.25"}
v2beta1.autoscaling: {kinds: horizontalpodautoscalers, removedIn: "1.25"}
v2beta2.autoscaling: {kinds: horizontalpodautoscalers, removedIn: "1.26"}
{{- end }}

{{- define "wasmgate.bridgeRights" -}}
clusterRules:
  - {apiGroups: [""], resources: [users, groups, serviceaccounts], verbs: [impersonate]}
  # uids and userextras/KEY. RBAC has no wildcard for the key alone.
  - {apiGroups: [authentication.k8s.io], resources: ["*"], verbs: [impersonate]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
  # Without `create` and `delete`, old pods cannot undo an upgrade or an uninstall.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: {{ include "wasmgate.bridgeVersions" . | fromYaml | keys | sortAlpha | toJson }}
    verbs: [update]
rules: []
{{- end }}

{{- if .Values.bridge.enabled }}
{{- $kinds := .Values.bridge.kinds }}
{{- $bridge := dict "root" . "name" "wasmgate-bridge" "command" "bridge" "values" .Values.bridge }}
{{- include "wasmgate.rbac" (merge (include "wasmgate.bridgeRights" . | fromYaml) $bridge) }}
{{- include "wasmgate.workload" $bridge }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "wasmgate.clusterMetadata" (dict "root" . "name" "wasmgate-bridge-authentication") }}
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: wasmgate-bridge, namespace: {{ quote .Release.Namespace }}}
{{- range $name, $version := include "wasmgate.bridgeVersions" . | fromYaml }}
{{- $isWanted := or (has "all" $kinds) (has $version.kinds (append $kinds "ingresses")) }}
{{- if and $isWanted (semverCompare (printf ">=%s.0-0" $version.removedIn) $.Capabilities.KubeVersion.Version) }}
{{- $parts := splitn "." 2 $name }}
---
# The pods fill in their CA. The install owns the object, so it goes even if they are all dead.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ $name }}
  labels:
    {{- include "wasmgate.labels" $ | nindent 4 }}
    wasmgate.dev/made-by: wasmgate-bridge
  {{- with $.Values.bridge.apiServiceAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  group: {{ $parts._1 }}
  version: {{ $parts._0 }}
  service: {namespace: {{ quote $.Release.Namespace }}, name: wasmgate-bridge, port: 443}
  groupPriorityMinimum: 100
  versionPriority: 1
{{- end }}
{{- end }}
{{- end }}
