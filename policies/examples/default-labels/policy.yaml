abi: 1
name: default-labels
summary: Adds the labels that a new Pod lacks.
phase: mutating
rules:
  - {operations: [CREATE], apiGroups: [""], resources: [pods]}
settings:
  labels: "The labels and their default values, such as {tier: standard}. Required."
