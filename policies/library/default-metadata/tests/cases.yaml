name: only what is missing is added
settings: {labels: {team: none, app: none}, annotations: {a: b}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: web}}, spec: {}}
expect: changed
result: {apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: web, team: none}, annotations: {a: b}}, spec: {}}
---
name: a value must suit a label
settings: {labels: {team: a b}}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {}}
expect: invalid
