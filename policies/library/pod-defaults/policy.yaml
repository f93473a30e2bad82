abi: 1
name: pod-defaults
summary: Gives Pods default requests and limits, pull secrets and registry mirrors.
phase: mutating
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
settings:
  requests: "The requests of a container that states none, such as {cpu: 100m}."
  limits: "The limits of a container that states none, such as {memory: 512Mi}."
  imagePullSecrets: The names of Secrets to add to each Pod.
  registryMirrors: "The mirror of each registry or path, such as {docker.io: mirror.example.com/hub}."
