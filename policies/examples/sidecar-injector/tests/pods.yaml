name: a Pod that asks for the sidecar
settings:
  image: registry.example.com/proxy:1.4
  args: [--port=15001]
  tolerations: [{key: mesh, operator: Exists}]
object:
  apiVersion: v1
  kind: Pod
  metadata: &metadata {name: web, labels: {example.com/sidecar: "true"}}
  spec:
    containers: [{name: web, image: nginx}]
    tolerations: [{key: spot, operator: Exists}]
expect: changed
result:
  apiVersion: v1
  kind: Pod
  metadata: *metadata
  spec:
    containers:
      - {name: web, image: nginx}
      - {name: sidecar, image: "registry.example.com/proxy:1.4", args: [--port=15001]}
    tolerations: [{key: spot, operator: Exists}, {key: mesh, operator: Exists}]
---
name: a Pod without the label
settings: {image: proxy}
object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web}]}}
expect: unmatched
---
name: the image is required
object: {apiVersion: v1, kind: Pod, metadata: {name: web}}
expect: invalid
message: missing field `image`
