abi: 1
name: ingress-tls
summary: Requires TLS for each host of an Ingress.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
existingFaults: warn
