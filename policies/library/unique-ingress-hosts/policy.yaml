abi: 1
name: unique-ingress-hosts
summary: Refuses an Ingress that has a host of another.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
lookups:
  - {apiVersion: networking.k8s.io/v1, kind: Ingress, fields: [spec.rules.host], keys: [spec.rules.host]}
settings:
  shareWithinNamespace: Whether the Ingresses of one namespace may have the same host, as canaries and ACME solvers do.
