# No kubelet runs in the demo, so this stands in for a machine that has systemd-resolved.
apiVersion: v1
kind: Node
metadata:
  name: worker-1
status:
  nodeInfo:
    operatingSystem: linux
    osImage: Ubuntu 24.04.1 LTS
