name: a workload with the label
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, labels: {team: retail}}
expect: allowed
---
name: a workload without it
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
expect: denied
message: metadata.labels.team
---
name: the settings choose the labels
settings: {labels: [owner]}
object:
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, labels: {team: retail}}
expect: denied
message: metadata.labels.owner
