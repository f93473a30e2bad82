# Half migrated: it has no pathType.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  rules:
    - http:
        paths: [{path: /, backend: {service: {name: shop, port: {number: 80}}}}]
