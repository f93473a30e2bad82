abi: 1
name: registry-rewriter
summary: Points images at mirrors.
phase: mutating
# Pods only: a rewritten template would differ from what a GitOps tool applied.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], resources: [pods, pods/ephemeralcontainers]}
settings:
  mirrors: "What to put in place of each registry, such as {docker.io: mirror.example.com/hub}. Required."
