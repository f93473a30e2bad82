abi: 1
name: no-privileged
summary: Refuses privileged containers.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], resources: [pods, pods/ephemeralcontainers, replicationcontrollers]}
  - {operations: [CREATE, UPDATE], apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets]}
  - {operations: [CREATE, UPDATE], apiGroups: [batch], resources: [cronjobs, jobs]}
# What was privileged before the policy came can still be labelled and scaled.
existingFaults: warn
