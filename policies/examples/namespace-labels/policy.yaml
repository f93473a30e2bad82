abi: 1
name: namespace-labels
summary: Copies chosen labels of a Namespace to its Pods.
phase: mutating
rules:
  - {operations: [CREATE], apiGroups: [""], resources: [pods]}
lookups:
  - {apiVersion: v1, kind: Namespace}
settings:
  labels: The keys to copy. The default is [team].
