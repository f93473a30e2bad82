abi: 1
name: legacy-apis
summary: Converts objects of removed API versions to the newest version that the cluster serves.
phase: mutating
facts: [kubeVersion]
existingFaults: warn
settings:
  convertTo: Convert to exactly this GROUP/VERSION, older or newer, whatever the cluster serves.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [extensions], apiVersions: [v1beta1], resources: [ingresses]}
  - {operations: [CREATE, UPDATE], apiGroups: [networking.k8s.io], apiVersions: [v1beta1, v1], resources: [ingresses]}
