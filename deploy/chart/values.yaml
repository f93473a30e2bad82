image:
  # What `make image` builds. Push it to a registry that your nodes can reach, and name that here.
  repository: localhost/wasmgate
  # The chart's appVersion when empty.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The config file, as a map or as text (--set-file config=wasmgate.yaml). Running pods reload it.
# With no `policies`, the four built-ins run with their defaults. For example:
#   policies:
#     - {name: legacy-apis, module: "builtin:legacy-apis"}
#     - {name: coredns-loop, module: "builtin:coredns-loop", settings: {upstreams: [192.0.2.53, 192.0.2.54]}}
#     - {name: kubelet-resolv-conf, module: "builtin:kubelet-resolv-conf"}
#     - {name: cidr-placeholders, module: "builtin:cidr-placeholders"}
config:

replicas: 2
# The requests cover the built-ins at 5,000 Nodes and 10,000 Namespaces; see "Sizing" in docs/performance.md.
resources:
  requests: {cpu: 100m, memory: 96Mi}
  # A CPU limit would slow every write in the cluster.
  limits: {memory: 512Mi}
port: 8443
metricsPort: 9464
extraArgs: []

certificates:
  caLifetime: 10y
  lifetime: 90d
  # A Secret with tls.crt, tls.key and ca.crt for wasmgate.NAMESPACE.svc, such as cert-manager's.
  existingSecret: ""
  # A ConfigMap with ca.crt. Reviews are then answered only for clients with a certificate from it.
  clientCAConfigMap: ""
# For both webhook configurations, such as cert-manager.io/inject-ca-from.
webhookAnnotations: {}

rbac:
  # What policies may look up, in every namespace: [{apiGroups: [""], resources: [services]}]
  lookups: []
  # The Secrets of this namespace that may be read for pulling policies. Empty allows any.
  pullSecrets: []

# Judges the stored objects in the background, and keeps OpenReports of their violations.
scan:
  enabled: false
  interval: 1h
  # What it may list, in every namespace. A policy's other resources are not scanned.
  resources:
    - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims, pods, replicationcontrollers, services]}
    - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets]}
    - {apiGroups: [batch], resources: [cronjobs, jobs]}
    - {apiGroups: [networking.k8s.io], resources: [ingresses]}

# Prints a JSON line to standard output for each request with a finding.
decisionLog: false

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  targetCPUUtilizationPercentage: 200

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Publishes each node's good resolv.conf and real DNS servers, so that the two DNS policies need no settings.
# It needs Kubernetes 1.30, and a namespace that admits host networking and hostPath volumes.
agent:
  enabled: false
  # Mounted read-only beside /etc/resolv.conf, and made on a node that lacks them.
  hostFolders: [/run/systemd/resolve, /run/NetworkManager]
  resources:
    requests: {cpu: 1m, memory: 16Mi}
    limits: {memory: 64Mi}

# Serves removed API versions. While it is enabled and down, no namespace finishes deleting.
bridge:
  enabled: false
  # Besides Ingresses: workloads, cronjobs, poddisruptionbudgets, horizontalpodautoscalers, or all.
  kinds: []
  apiServiceAnnotations: {}
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  port: 8444
  metricsPort: 9465
  extraArgs: []
  certificates:
    caLifetime: 10y
    lifetime: 90d
    # As above, for wasmgate-bridge.NAMESPACE.svc.
    existingSecret: ""

# The rest applies to the webhook's pods and the bridge's.

# Runs before the CNI does. It needs a node for each replica, with the ports above free.
hostNetwork: false
# "[::]" where pods have IPv6 addresses.
listenAddress: 0.0.0.0
# How long a pod keeps answering after it is told to stop.
drainSeconds: 10
logLevel: info
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
# Empty spreads the replicas over nodes and zones where it can.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
# Keeps compiled modules across a container's restarts. `kubectl drain` then needs --delete-emptydir-data.
compileCache: false
env: []
extraVolumes: []
extraVolumeMounts: []
