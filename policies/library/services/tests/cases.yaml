name: no type is ClusterIP
object: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: []}}
expect: allowed
---
name: a NodePort is refused
object: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: NodePort}}
expect: denied
---
name: one from before only warns
oldObject: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: NodePort}}
object: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: NodePort, ports: []}}
expect: warned
---
name: an external IP must be listed
settings: {externalIPs: [192.0.2.1]}
object: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {externalIPs: [192.0.2.1, 192.0.2.2]}}
expect: denied
message: externalIPs[1]
