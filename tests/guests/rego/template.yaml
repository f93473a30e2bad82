apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: refuseall
  annotations:
    metadata.gatekeeper.sh/requires-sync-data: |
      "[[{"groups": ["extensions"], "versions": ["v1beta1"], "kinds": ["Ingress"]},
         {"groups": ["networking.k8s.io"], "versions": ["v1", "v1beta1"], "kinds": ["Ingress"]}]]"
spec:
  crd:
    spec:
      names: {kind: RefuseAll}
      validation:
        openAPIV3Schema:
          type: object
          properties:
            word: {type: string, default: refused}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package refuse.all

        import data.lib.words

        violation[{"msg": msg}] {
          ingresses := [name | data.inventory.namespace[_][_].Ingress[name]]
          msg := words.say(input.parameters.word, ingresses)
        }
      libs:
        - |
          package lib.words

          say(word, ingresses) = sprintf("%v beside %v", [word, ingresses])
