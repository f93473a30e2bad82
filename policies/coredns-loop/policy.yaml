abi: 1
name: coredns-loop
summary: Repairs a Corefile in which CoreDNS forwards queries back to itself.
phase: mutating
rules:
  - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], ifSetting: curePod}
matchConditions:
  - name: corefile-or-coredns-pod
    expression: >-
      request.kind.kind == 'Pod'
      ? (has(object.metadata) && type(object.metadata) == map
      && has(object.metadata.labels) && type(object.metadata.labels) == map
      && 'k8s-app' in object.metadata.labels && object.metadata.labels['k8s-app'] in ['kube-dns', 'coredns'])
      : (has(object.data) && type(object.data) == map && ('Corefile' in object.data
      || (has(object.metadata) && type(object.metadata) == map
      && has(object.metadata.name) && type(object.metadata.name) == string
      && object.metadata.name.contains('coredns'))))
settings:
  upstreams: Up to 15 resolvers that replace a looping target, as IP, IP:PORT or tls://IP.
  trustOsImage: Judge a node's resolv.conf by its OS when it has no wasmgate.dev/resolv-conf annotation.
  nodeResolvConfLoops: The resolv.conf that the nodes hand to CoreDNS names a loopback resolver.
  curePod: Give new CoreDNS Pods the upstreams through dnsPolicy None, and leave /etc/resolv.conf in the Corefile.
facts: [clusterDNS, nodes]
existingFaults: warn
nodeFiles: true
