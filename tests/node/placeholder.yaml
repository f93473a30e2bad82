apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: pods}
spec:
  podSelector: {}
  ingress: [{from: [{ipBlock: {cidr: "${POD_CIDR}"}}]}]
