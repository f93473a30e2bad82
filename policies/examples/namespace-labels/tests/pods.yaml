name: a Pod gains the labels that it lacks
settings: {labels: [team, example.com/budget]}
resources:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: shop, labels: {team: retail, example.com/budget: b-17, stage: test}}
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: shop, labels: {team: search}}
expect: changed
message: copied from the Namespace
result:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: shop, labels: {team: search, example.com/budget: b-17}}
---
name: a Namespace that the cache has not seen
object: {apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}}
expect: warned
message: not known yet
