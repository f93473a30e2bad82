name: unset fields are filled in
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
expect: changed
result:
  apiVersion: v1
  kind: Pod
  metadata: {name: p}
  spec:
    securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
    containers: [{name: a, image: a, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
---
name: nothing contradicts a root user or a privileged container
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {securityContext: {seccompProfile: {type: Unconfined}}, containers: [{name: a, securityContext: {runAsUser: 0, privileged: true}}]}}
expect: allowed
---
name: a Windows Pod gets no Linux fields
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {os: {name: windows}, securityContext: {runAsNonRoot: true}, containers: [{name: a}]}}
expect: allowed
---
name: only a new debug container is changed
request: {subResource: ephemeralcontainers}
oldObject: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: a}], ephemeralContainers: [{name: d}]}}
expect: changed
message: spec.ephemeralContainers[0].securityContext
