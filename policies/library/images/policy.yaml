abi: 1
name: images
summary: Limits the registries and tags of a Pod's images, and can require digests.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
workloads: true
existingFaults: warn
settings:
  registries: Where images may come from, such as ghcr.io/team, docker.io/library or *.example.com. Without it, anywhere.
  forbiddenTags: Tags that need a digest beside them. No tag counts as latest. The default is [latest].
  requireDigest: Whether each image must be pinned by a digest.
