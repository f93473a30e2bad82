policies:
  - name: legacy-apis
    module: builtin:legacy-apis
  - name: coredns-loop
    module: builtin:coredns-loop
    settings:
      upstreams: [192.0.2.53, 192.0.2.54] # your own resolvers: wasmgate never invents one
  - name: kubelet-resolv-conf
    module: builtin:kubelet-resolv-conf
    settings:
      trustOsImage: true # tell from the Nodes' OS which file is the right one
  - name: cidr-placeholders
    module: builtin:cidr-placeholders
