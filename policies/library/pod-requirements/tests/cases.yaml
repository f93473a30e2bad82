name: a missing request is refused
settings: {requests: [cpu]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
expect: denied
message: resources.requests.cpu
---
name: a limit stands for the request
settings: {requests: [cpu]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {limits: {cpu: 1}}}]}}
expect: allowed
---
name: zero is no limit
settings: {limits: [memory]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {limits: {memory: "0"}}}]}}
expect: denied
---
name: the Pod's own limit counts
settings: {limits: [memory]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {resources: {limits: {memory: 1Gi}}, containers: [{name: a}]}}
expect: allowed
---
name: a limit may be at the most
settings: {maxLimits: {memory: 1Gi}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {limits: {memory: 1024Mi}}}]}}
expect: allowed
---
name: and not above it
settings: {maxLimits: {memory: 1Gi}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {limits: {memory: 1.1G}}}]}}
expect: denied
message: lower it to 1Gi
---
name: a server needs its probe
settings: {probes: [readiness]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
expect: denied
message: readinessProbe
---
name: a Pod that ends needs none
settings: {probes: [readiness]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {restartPolicy: Never, containers: [{name: a}]}}
expect: allowed
---
name: the root and the token
settings: {readOnlyRootFilesystem: true, noServiceAccountToken: true}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
expect: denied
message: [readOnlyRootFilesystem, automountServiceAccountToken]
---
name: a misspelt resource is refused
settings: {requests: [mem]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
expect: invalid
---
name: it needs a setting
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
expect: invalid
