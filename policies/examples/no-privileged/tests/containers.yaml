name: an ordinary Pod
object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: nginx}]}}
expect: allowed
---
name: a privileged init container in a CronJob
object:
  apiVersion: batch/v1
  kind: CronJob
  metadata: {name: tune}
  spec:
    jobTemplate:
      spec:
        template:
          spec:
            initContainers: [{name: sysctl, image: busybox, securityContext: {privileged: true}}]
            containers: [{name: main, image: busybox}]
expect: denied
message: spec.jobTemplate.spec.template.spec.initContainers[0].securityContext.privileged = true
---
name: kubectl debug with a privileged container
request: {subResource: ephemeralcontainers}
oldObject: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web}]}}
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec:
    containers: [{name: web}]
    ephemeralContainers: [{name: debugger, securityContext: {privileged: true}}]
expect: denied
---
name: a new label on a Pod that was privileged already
oldObject: &stored
  apiVersion: v1
  kind: Pod
  metadata: {name: agent}
  spec: {containers: [{name: agent, securityContext: {privileged: true}}]}
object:
  <<: *stored
  metadata: {name: agent, labels: {team: storage}}
expect: warned
