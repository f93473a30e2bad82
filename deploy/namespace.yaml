apiVersion: v1
kind: Namespace
metadata:
  name: wasmgate-system
  labels:
    pod-security.kubernetes.io/warn: restricted
