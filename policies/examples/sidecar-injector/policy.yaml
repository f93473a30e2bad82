abi: 1
name: sidecar-injector
summary: Adds a sidecar container, and the tolerations that it needs, to Pods that ask for it.
phase: mutating
rules:
  - {operations: [CREATE], apiGroups: [""], resources: [pods]}
objectSelector:
  matchLabels: {example.com/sidecar: "true"}
settings:
  image: The sidecar's image. Required.
  args: The sidecar's arguments.
  tolerations: Tolerations to add to the Pod.
