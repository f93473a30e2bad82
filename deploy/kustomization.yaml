apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wasmgate-system
resources:
  - namespace.yaml
  - chart/crds/wasmpolicies.yaml
  - chart/crds/wasmpolicyexceptions.yaml
  - manifests.yaml
