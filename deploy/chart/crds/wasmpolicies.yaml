apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: wasmpolicies.wasmgate.dev
  labels:
    app.kubernetes.io/name: wasmgate
spec:
  group: wasmgate.dev
  scope: Cluster
  names: {plural: wasmpolicies, singular: wasmpolicy, kind: WasmPolicy, listKind: WasmPolicyList}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Order, type: integer, jsonPath: .spec.order, priority: 1}
        - {name: Module, type: string, jsonPath: .spec.module, priority: 1}
      schema:
        openAPIV3Schema:
          description: A WebAssembly policy that wasmgate runs on admission.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [module]
              properties:
                module:
                  description: builtin:NAME, configmap://NAMESPACE/NAME/KEY or oci://REFERENCE.
                  type: string
                  minLength: 1
                order:
                  description: Lower runs first, then by name. The config file's policies come first among those of order 0.
                  type: integer
                  format: int32
                  default: 0
                mode:
                  description: In monitor mode the policy only warns of what it would have done.
                  type: string
                  enum: [enforce, monitor]
                  default: enforce
                failurePolicy:
                  description: What a failure of the policy, or of wasmgate, does to a request. Ignore for a built-in, else Fail.
                  type: string
                  enum: [Fail, Ignore]
                settings:
                  description: The module's own settings, which it checks at load.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                limits:
                  description: For one evaluation.
                  type: object
                  properties:
                    timeMs: {type: integer, minimum: 1, maximum: 9000}
                    memoryMiB: {type: integer, minimum: 1, maximum: 1024}
                registry:
                  description: How to reach the registry of an oci:// module.
                  type: object
                  properties:
                    pullSecret:
                      description: A kubernetes.io/dockerconfigjson Secret in wasmgate's namespace.
                      type: string
                    caBundle:
                      description: The PEM certificates of a private CA.
                      type: string
                    plainHttp: {type: boolean}
                phase:
                  description: Overrides the module's own.
                  type: string
                  enum: [mutating, validating]
                rules: &rules
                  description: As in a webhook configuration. Overrides the module's own.
                  type: array
                  items:
                    type: object
                    required: [operations, apiGroups, resources]
                    properties:
                      operations:
                        type: array
                        items: {type: string, enum: [CREATE, UPDATE, DELETE, CONNECT, "*"]}
                      apiGroups: {type: array, items: {type: string}}
                      apiVersions: {type: array, items: {type: string}}
                      resources: {type: array, items: {type: string}}
                      scope: {type: string, enum: [Cluster, Namespaced, "*"]}
                      ifSetting: {type: string}
                excludeRules: *rules
                namespaceSelector: &selector
                  description: As in a webhook configuration. Overrides the module's own.
                  type: object
                  properties:
                    matchLabels: {type: object, additionalProperties: {type: string}}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, items: {type: string}}
                objectSelector: *selector
                matchConditions:
                  description: As in a webhook configuration. Overrides the module's own.
                  type: array
                  items:
                    type: object
                    required: [name, expression]
                    properties:
                      name: {type: string}
                      expression: {type: string}
                lookups:
                  description: The kinds that the policy may read. Overrides the module's own.
                  type: array
                  items:
                    type: object
                    required: [apiVersion, kind]
                    properties:
                      apiVersion: {type: string}
                      kind: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                moduleDigest:
                  description: The SHA-256 of the module that last loaded.
                  type: string
                lastMatch:
                  description: What the policy matched when it last loaded, for a replica that starts while it cannot load.
                  type: string
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
