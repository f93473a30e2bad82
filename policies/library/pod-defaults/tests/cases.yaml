name: a default never contradicts what is stated
settings: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}, imagePullSecrets: [pull]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {limits: {cpu: 50m}, requests: {memory: 1Gi}}}]}}
expect: changed
result: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {imagePullSecrets: [{name: pull}], containers: [{name: a, resources: {limits: {cpu: 50m, memory: 1Gi}, requests: {memory: 1Gi}}}]}}
---
name: an official image keeps its path
settings: {registryMirrors: {docker.io: m.example/hub, docker.io/team: m.example/team}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "nginx:1"}]}}
expect: changed
result: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "m.example/hub/library/nginx:1"}]}}
---
name: the longest prefix decides
settings: {registryMirrors: {docker.io: m.example/hub, docker.io/team: m.example/team}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "team/a"}]}}
expect: changed
result: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "m.example/team/a"}]}}
---
name: a running container keeps its image
settings: {registryMirrors: {docker.io: m.example/hub, docker.io/team: m.example/team}}
oldObject: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "nginx:1"}]}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "nginx:1"}]}}
expect: allowed
---
name: a request above the limit is refused
settings: {requests: {cpu: 2}, limits: {cpu: 1}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
expect: invalid
