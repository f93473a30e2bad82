# Helm 4 takes a post-renderer only as a plugin. This one needs wasmgate on PATH.
apiVersion: v1
type: postrenderer/v1
name: wasmgate
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/post-render
