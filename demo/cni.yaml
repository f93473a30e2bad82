apiVersion: v1
kind: ConfigMap
metadata:
  name: cni
  namespace: kube-system
data:
  10-bridge.conf: |
    {
      "cniVersion": "1.0.0",
      "name": "pods",
      "type": "bridge",
      "ipam": {"type": "host-local", "subnet": "${POD_CIDR}"}
    }
