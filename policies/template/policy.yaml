abi: 1
name: "{{name}}"
summary: Requires labels on workloads.
# A policy that edits objects needs `mutating`.
phase: validating
# The requests that the policy is asked about, as in a Kubernetes webhook.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [apps], resources: [daemonsets, deployments, statefulsets]}
# An update is not refused for a fault that the stored object has too.
existingFaults: warn
settings:
  labels: The labels that every workload needs. The default is [team].
