abi: 1
name: pod-security
summary: Enforces a level of the Pod Security Standards.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
workloads: true
# An exception for a baseline check still holds where a restricted one has taken its place.
codeAliases:
  - {alias: hostPathVolumes, code: restrictedVolumes, field: hostPath}
  - {alias: capabilities_baseline, code: capabilities_restricted, field: add}
  - {alias: procMount, code: procMount_restricted, field: procMount}
  - {alias: seccompProfile_baseline, code: seccompProfile_restricted, field: type}
settings:
  level: baseline or restricted. The default is baseline.
  version: The Kubernetes version whose standards apply, such as v1.34. The default is latest.
