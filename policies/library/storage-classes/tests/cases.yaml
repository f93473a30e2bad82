name: a listed class is allowed
settings: {allowed: [fast]}
object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {storageClassName: fast}}
expect: allowed
---
name: the old annotation counts
settings: {allowed: [fast]}
object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a, annotations: {volume.beta.kubernetes.io/storage-class: slow}}, spec: {}}
expect: denied
---
name: so does a StatefulSet's template
settings: {allowed: [fast]}
object: {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {volumeClaimTemplates: [{spec: {storageClassName: slow}}]}}
expect: denied
---
name: and an ephemeral volume
settings: {allowed: [fast]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: ""}}}}]}}
expect: denied
