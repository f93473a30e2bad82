name: versions, digests and exempt images
settings: {exempt: [registry.example.com/dev/]}
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec:
    containers:
      - {name: tagged, image: "nginx:1.29"}
      - {name: pinned, image: "nginx:latest@sha256:0123"}
      - {name: exempt, image: registry.example.com/dev/web}
expect: allowed
---
name: latest, stated or implied
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec:
    initContainers: [{name: setup, image: "busybox:latest"}]
    containers: [{name: web, image: "registry.example.com:5000/web"}]
expect: denied
message:
  - spec.initContainers[0].image = "busybox:latest"
  - spec.containers[0].image = "registry.example.com:5000/web"
---
name: a misspelt setting
settings: {except: [nginx]}
object: {apiVersion: v1, kind: Pod, metadata: {name: web}}
expect: invalid
message: no such setting
