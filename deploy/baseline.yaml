# A baseline for most clusters. It only warns until `monitor` below becomes `enforce`.
# `wasmgate policy list` shows the other policies and settings.
policies:
  - {name: legacy-apis, module: "builtin:legacy-apis"}
  - {name: coredns-loop, module: "builtin:coredns-loop"}
  - {name: kubelet-resolv-conf, module: "builtin:kubelet-resolv-conf"}
  - {name: cidr-placeholders, module: "builtin:cidr-placeholders"}

  - name: pod-security
    module: builtin:pod-security
    mode: &mode monitor
    settings: {level: baseline, version: v1.34}
  - name: images
    module: builtin:images
    mode: *mode
    settings: {forbiddenTags: [latest]}   # and such as registries: [ghcr.io/your-team]
  - name: resources
    module: builtin:pod-requirements
    mode: *mode
    settings: {requests: [cpu, memory], limits: [memory]}
  - name: services
    module: builtin:services
    mode: *mode
    settings: {types: [ClusterIP, ExternalName, LoadBalancer]}
  - name: ingress-tls
    module: builtin:ingress-tls
    mode: *mode
