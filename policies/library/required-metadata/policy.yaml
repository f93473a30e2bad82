abi: 1
name: required-metadata
summary: Requires labels and annotations, on Pods or on what its rules name.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
workloads: true
existingFaults: warn
settings:
  labels: The keys of the labels that must have a value.
  annotations: The keys of the annotations that must have a value.
  allowedValues: "The values that some of those keys may have, such as {stage: [test, prod-*]}. A final * stands for any ending."
