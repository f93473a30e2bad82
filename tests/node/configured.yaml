config:
  policies:
    - name: upstream-dns
      module: builtin:coredns-loop
      settings: {upstreams: [10.99.0.1], nodeResolvConfLoops: true}
    # Fails closed, so that a call that goes astray shows.
    - {name: kubelet, module: "builtin:kubelet-resolv-conf", failurePolicy: Fail}
