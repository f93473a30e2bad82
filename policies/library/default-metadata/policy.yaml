abi: 1
name: default-metadata
summary: Adds the labels and annotations that are missing, to Pods or to what its rules name.
phase: mutating
rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
settings:
  labels: "The default of each label, such as {team: unassigned}."
  annotations: The default of each annotation.
