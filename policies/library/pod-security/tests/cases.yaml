name: kube-system is left alone
object: {apiVersion: v1, kind: Pod, metadata: {name: p, namespace: kube-system}, spec: {hostNetwork: true, containers: [{name: a, image: "a"}]}}
expect: unmatched
---
name: a running Pod may be labelled
oldObject: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {hostNetwork: true, containers: [{name: a, image: "a"}]}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {a: b}}, spec: {hostNetwork: true, containers: [{name: a, image: "a"}]}}
expect: allowed
---
name: a running Pod gets no new image
oldObject: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {hostNetwork: true, containers: [{name: a, image: "a"}]}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {hostNetwork: true, containers: [{name: a, image: "b"}]}}
expect: denied
message: spec.hostNetwork
---
name: a privileged debug container is refused
request: {subResource: ephemeralcontainers}
oldObject: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: a}], ephemeralContainers: [{name: d, image: d, securityContext: {privileged: true}}]}}
expect: denied
message: spec.ephemeralContainers[0]
---
name: from 1.35 a user namespace allows an unmasked /proc
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {hostUsers: false, containers: [{name: a, securityContext: {procMount: Unmasked}}]}}
expect: allowed
---
name: but not at the restricted level
settings: {level: restricted, version: v1.35}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {hostUsers: false, containers: [{name: a, securityContext: {procMount: Unmasked}}]}}
expect: denied
message: procMount
---
name: 1.37 allows another sysctl
settings: {version: v1.37}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat}]}}}
expect: allowed
---
name: a version is written as in the label
settings: {version: "1.34"}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
expect: invalid
message: such as v1.34
