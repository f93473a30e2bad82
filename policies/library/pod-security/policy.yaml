abi: 1
name: pod-security
summary: Enforces a level of the Pod Security Standards.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
workloads: true
settings:
  level: baseline or restricted. The default is baseline.
  version: The Kubernetes version whose standards apply, such as v1.34. The default is latest.
