abi: 1
name: pod-requirements
summary: Requires requests, limits, probes, a read-only root or no service account token.
rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods/resize]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
workloads: true
existingFaults: warn
settings:
  requests: The resources that each container must request, such as [cpu, memory].
  limits: The resources that each container must limit, such as [memory].
  maxLimits: "The highest limit of each resource, such as {memory: 8Gi}. It also requires that limit."
  probes: The probes that each container needs unless its Pod runs to completion, of liveness, readiness and startup.
  readOnlyRootFilesystem: Whether each container needs a read-only root file system.
  noServiceAccountToken: Whether a Pod must set automountServiceAccountToken to false.
