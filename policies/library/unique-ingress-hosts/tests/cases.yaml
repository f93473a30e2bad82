name: a taken host is refused
resources: [{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a, namespace: x}, spec: {rules: [{host: a.example}]}}]
object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example}]}}
expect: denied
message: x/a has this host
---
name: an Ingress is not its own duplicate
resources: [{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example}]}}]
object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example}]}}
expect: allowed
---
name: a namespace may share a host
settings: {shareWithinNamespace: true}
resources: [{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: b}, spec: {rules: [{host: a.example}]}}]
object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example}]}}
expect: allowed
---
name: a duplicate from before only warns
resources: [{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: b}, spec: {rules: [{host: a.example}]}}]
oldObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example}]}}
object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example, http: {}}]}}
expect: warned
