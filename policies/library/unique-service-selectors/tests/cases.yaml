name: the same selector is refused
resources: [{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {selector: {a: b, c: d}}}]
object: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {c: d, a: b}}}
expect: denied
message: the Service b
---
name: a Service is not its own duplicate
resources: [{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {a: b}}}]
object: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {a: b}}}
expect: allowed
---
name: another namespace does not count
resources: [{apiVersion: v1, kind: Service, metadata: {name: b, namespace: x}, spec: {selector: {a: b}}}]
object: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {a: b}}}
expect: allowed
