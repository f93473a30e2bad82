abi: 1
name: services
summary: Limits the types of Services and their external IPs.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [services]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
existingFaults: warn
settings:
  types: The types that a Service may have. The default is [ClusterIP, ExternalName].
  externalIPs: The addresses that spec.externalIPs may hold. By default there are none.
