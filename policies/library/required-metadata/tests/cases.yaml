name: each missing key is named
settings: {labels: [team, stage], annotations: [owner], allowedValues: {stage: [test, prod-*]}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {team: ""}}, spec: {}}
expect: denied
message: [labels.team, labels.stage, annotations.owner]
---
name: a value may match a pattern
settings: {labels: [team, stage], annotations: [owner], allowedValues: {stage: [test, prod-*]}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {team: a, stage: prod-eu}, annotations: {owner: a}}, spec: {}}
expect: allowed
---
name: another value is refused
settings: {labels: [team, stage], annotations: [owner], allowedValues: {stage: [test, prod-*]}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {team: a, stage: production}, annotations: {owner: a}}, spec: {}}
expect: denied
---
name: rules give it other kinds
settings: {labels: [team, stage], annotations: [owner], allowedValues: {stage: [test, prod-*]}}
policy: {rules: [{operations: [CREATE], apiGroups: [""], resources: [namespaces]}]}
object: {apiVersion: v1, kind: Namespace, metadata: {name: a}, spec: {}}
expect: denied
