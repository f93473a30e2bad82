{{- define "wasmgate.pod" -}}
{{- $all := .root.Values }}
{{- $certificates := .values.certificates -}}
serviceAccountName: {{ .name }}
# wasmgate repairs the cluster's DNS, so it must not need it.
dnsPolicy: Default
enableServiceLinks: false
terminationGracePeriodSeconds: {{ add $all.drainSeconds 20 }}
{{- range $key := list "hostNetwork" "priorityClassName" "imagePullSecrets" "nodeSelector" "affinity" }}
{{- if get $all $key }}
{{ pick $all $key | toYaml }}
{{- end }}
{{- end }}
{{- with $all.podSecurityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  {{- if $all.hostNetwork }}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  {{- end }}
  {{- with $all.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
topologySpreadConstraints:
  {{- with $all.topologySpreadConstraints }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "wasmgate.selector" $ | nindent 8 }}
  {{- end }}
  {{- end }}
containers:
  - name: wasmgate
    image: {{ include "wasmgate.image" .root | quote }}
    imagePullPolicy: {{ $all.image.pullPolicy }}
    args:
      - {{ .command }}
      - --register
      - --service={{ .name }}
      - --listen={{ $all.listenAddress }}:{{ int .values.port }}
      - --metrics-listen={{ $all.listenAddress }}:{{ int .values.metricsPort }}
      - --config=/etc/wasmgate/config/config.yaml
      {{- if $certificates.existingSecret }}
      - --cert-dir=/etc/wasmgate/certificates
      {{- else }}
      - --cert-secret={{ .name }}-certificates
      - --ca-lifetime={{ $certificates.caLifetime }}
      - --cert-lifetime={{ $certificates.lifetime }}
      {{- end }}
      {{- if $certificates.clientCAConfigMap }}
      - --client-ca-file=/etc/wasmgate/client-ca/ca.crt
      {{- end }}
      {{- with .values.kinds }}
      - --enable={{ join "," . }}
      {{- end }}
      {{- if (.values.scan).enabled }}
      - --scan-interval={{ .values.scan.interval | default "1h" }}
      {{- end }}
      {{- if .values.decisionLog }}
      - --decision-log=-
      {{- end }}
      - --drain-seconds={{ int $all.drainSeconds }}
      - --log-format=json
      - --log-level={{ $all.logLevel }}
      {{- with .values.extraArgs }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- $env := $all.env | default list }}
    {{- if $all.compileCache }}
    {{- $env = prepend $env (dict "name" "XDG_CACHE_HOME" "value" "/var/cache/wasmgate-pod") }}
    {{- end }}
    {{- with $env }}
    env:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    ports:
      - {name: https, containerPort: {{ int .values.port }}}
      - {name: metrics, containerPort: {{ int .values.metricsPort }}}
    startupProbe:
      httpGet: {scheme: HTTPS, port: https, path: /healthz}
      periodSeconds: 2
      timeoutSeconds: 2
      failureThreshold: 150
    readinessProbe:
      httpGet: {scheme: HTTPS, port: https, path: /readyz}
      periodSeconds: 2
      timeoutSeconds: 5
    livenessProbe:
      httpGet: {scheme: HTTPS, port: https, path: /healthz}
      timeoutSeconds: 5
      failureThreshold: 6
    resources:
      {{- toYaml .values.resources | nindent 6 }}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      readOnlyRootFilesystem: true
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
      - {name: config, mountPath: /etc/wasmgate/config, readOnly: true}
      {{- if $certificates.existingSecret }}
      - {name: certificates, mountPath: /etc/wasmgate/certificates, readOnly: true}
      {{- end }}
      {{- if $certificates.clientCAConfigMap }}
      - {name: client-ca, mountPath: /etc/wasmgate/client-ca, readOnly: true}
      {{- end }}
      {{- if $all.compileCache }}
      - {name: wasmgate-pod-cache, mountPath: /var/cache/wasmgate-pod}
      {{- end }}
      {{- with $all.extraVolumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
volumes:
  - {name: config, configMap: {name: wasmgate-config}}
  {{- with $certificates.existingSecret }}
  - {name: certificates, secret: {secretName: {{ quote . }}}}
  {{- end }}
  {{- with $certificates.clientCAConfigMap }}
  - {name: client-ca, configMap: {name: {{ quote . }}}}
  {{- end }}
  {{- if $all.compileCache }}
  - {name: wasmgate-pod-cache, emptyDir: {}}
  {{- end }}
  {{- with $all.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
