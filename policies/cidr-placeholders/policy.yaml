abi: 1
name: cidr-placeholders
summary: Refuses ${POD_CIDR} and other unexpanded placeholders where a CIDR belongs.
phase: mutating
# A custom resource can be in any group, so the rules take everything and then subtract.
rules:
  - {operations: [CREATE, UPDATE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}
excludeRules:
  - operations: [CREATE, UPDATE]
    apiGroups: [""]
    apiVersions: ["*"]
    resources:
      - bindings
      - endpoints
      - events
      - limitranges
      - persistentvolumeclaims
      - persistentvolumes
      - resourcequotas
      - secrets
      - serviceaccounts
  - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: ["*"], resources: [controllerrevisions]}
  - operations: [CREATE, UPDATE]
    apiGroups:
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - authentication.k8s.io
      - authorization.k8s.io
      - autoscaling
      - certificates.k8s.io
      - coordination.k8s.io
      - discovery.k8s.io
      - events.k8s.io
      - flowcontrol.apiserver.k8s.io
      - internal.apiserver.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - resource.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
      - storagemigration.k8s.io
      # Busy custom resources that only report.
      - openreports.io
      - reports.kyverno.io
      - wgpolicyk8s.io
    apiVersions: ["*"]
    resources: ["*"]
  - operations: [CREATE, UPDATE]
    apiGroups: [cilium.io]
    apiVersions: ["*"]
    resources: [ciliumendpoints, ciliumendpointslices, ciliumidentities]
existingFaults: warn
nodeFiles: true
