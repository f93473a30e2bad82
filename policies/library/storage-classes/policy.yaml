abi: 1
name: storage-classes
summary: Limits the storage classes that claims may name.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [persistentvolumeclaims]}
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  - {operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [statefulsets]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
workloads: true
existingFaults: warn
settings:
  allowed: 'The names of the classes. Add "" for a claim that binds a volume without one.'
