name: no TLS is refused
object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example}]}}
expect: denied
---
name: a wildcard covers one label
object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {tls: [{hosts: ["*.example"]}], rules: [{host: a.example}, {host: a.b.example}]}}
expect: denied
message: rules[1].host
---
name: an entry without hosts covers all
object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {tls: [{secretName: s}], rules: [{host: a.example}]}}
expect: allowed
