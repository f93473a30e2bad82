name: only images from a mirrored registry change
settings: {mirrors: {docker.io: mirror.example.com/hub}}
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec:
    initContainers: [{name: setup, image: busybox}]
    containers: [{name: web, image: registry.example.com/web}]
expect: changed
result:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec:
    initContainers: [{name: setup, image: mirror.example.com/hub/library/busybox}]
    containers: [{name: web, image: registry.example.com/web}]
---
name: a running container keeps its image
settings: {mirrors: {docker.io: mirror.example.com/hub}}
oldObject: &stored {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: nginx}]}}
object:
  <<: *stored
  metadata: {name: web, labels: {tier: front}}
expect: allowed
---
name: a mirror is not a URL
settings: {mirrors: {docker.io: "https://mirror.example.com"}}
object: {apiVersion: v1, kind: Pod, metadata: {name: web}}
expect: invalid
message: is not HOST or HOST/PATH
