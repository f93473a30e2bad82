abi: 1
name: unique-service-selectors
summary: Refuses a Service that has the selector of another in its namespace.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [services]}
namespaceSelector:
  matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]
existingFaults: warn
lookups:
  - {apiVersion: v1, kind: Service, fields: [spec.selector], keys: [spec.selector]}
