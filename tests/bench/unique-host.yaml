# A template that reads every Ingress for each request, as Gatekeeper's templates for uniqueness do.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: k8suniqueingresshost
spec:
  crd:
    spec:
      names: {kind: K8sUniqueIngressHost}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package k8suniqueingresshost

        violation[{"msg": "another Ingress has this host"}] {
          own := input.review.object
          wanted := own.spec.rules[_].host
          stored := data.inventory.namespace[namespace][_].Ingress[name]
          stored.spec.rules[_].host == wanted
          [namespace, name] != [own.metadata.namespace, own.metadata.name]
        }
