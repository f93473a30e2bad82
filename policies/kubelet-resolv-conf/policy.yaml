abi: 1
name: kubelet-resolv-conf
summary: Points the kubelet at a resolv.conf that lists real servers.
phase: mutating
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
  - operations: [CREATE, UPDATE]
    apiGroups: [bootstrap.cluster.x-k8s.io]
    apiVersions: ["*"]
    resources: [kubeadmconfigs, kubeadmconfigtemplates]
  - operations: [CREATE, UPDATE]
    apiGroups: [controlplane.cluster.x-k8s.io]
    apiVersions: ["*"]
    resources: [kubeadmcontrolplanes, kubeadmcontrolplanetemplates]
matchConditions:
  - name: kubelet-config
    expression: >-
      request.kind.kind != 'ConfigMap'
      || (has(object.metadata) && type(object.metadata) == map
      && has(object.metadata.name) && type(object.metadata.name) == string
      && object.metadata.name.startsWith('kubelet-config'))
settings:
  path: The absolute path of a good resolv.conf that every node has. It is injected where none is set.
  trustOsImage: Judge a node's files by its OS when it has no wasmgate.dev/resolv-conf annotation.
facts: [nodes]
existingFaults: warn
nodeFiles: true
