# Generated from webhook/cluster/src/wasm_policy/mod.rs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: wasmgate
  name: wasmpolicies.wasmgate.dev
spec:
  group: wasmgate.dev
  names:
    kind: WasmPolicy
    plural: wasmpolicies
    singular: wasmpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .spec.order
      name: Order
      priority: 1
      type: integer
    - jsonPath: .spec.module
      name: Module
      priority: 1
      type: string
    - jsonPath: .status.violations
      name: Violations
      priority: 1
      type: integer
    name: v1
    schema:
      openAPIV3Schema:
        description: A WebAssembly policy that wasmgate runs on admission.
        properties:
          spec:
            properties:
              excludeRules:
                description: Takes requests out of the rules. Overrides the module's
                  own.
                items:
                  properties:
                    apiGroups:
                      items:
                        type: string
                      type: array
                    apiVersions:
                      items:
                        type: string
                      type: array
                    ifSetting:
                      description: The rule counts only while this setting is `true`.
                      type: string
                    operations:
                      items:
                        enum:
                        - CREATE
                        - UPDATE
                        - DELETE
                        - CONNECT
                        - '*'
                        type: string
                      type: array
                    resources:
                      items:
                        type: string
                      type: array
                    scope:
                      enum:
                      - Cluster
                      - Namespaced
                      - '*'
                      type: string
                  required:
                  - apiGroups
                  - operations
                  - resources
                  type: object
                type: array
              existingFaults:
                description: What an UPDATE gets for a fault that the stored object
                  already has. Overrides the module's own.
                enum:
                - deny
                - warn
                type: string
              failurePolicy:
                description: What a failure of the policy, or of wasmgate, does to
                  a request. Ignore for the four default built-ins, else Fail.
                enum:
                - Fail
                - Ignore
                type: string
              limits:
                description: The limits of one evaluation.
                properties:
                  memoryMiB:
                    description: The module's memory, and what the host holds for
                      it. The default is 64.
                    maximum: 1024
                    minimum: 1
                    type: integer
                  timeMs:
                    description: Processor time in milliseconds. The default is 2000.
                    maximum: 9000
                    minimum: 1
                    type: integer
                type: object
              lookups:
                description: The kinds that the policy may read. Overrides the module's
                  own.
                items:
                  properties:
                    apiVersion:
                      type: string
                    fields:
                      description: The fields to keep of each object, such as spec.rules.host.
                        The default is all.
                      items:
                        pattern: ^([A-Za-z0-9_-]+|\["[^"]*"\])(\.[A-Za-z0-9_-]+|\["[^"]*"\])*$
                        type: string
                      type: array
                    keys:
                      description: The fields by whose values the policy finds objects.
                      items:
                        pattern: ^([A-Za-z0-9_-]+|\["[^"]*"\])(\.[A-Za-z0-9_-]+|\["[^"]*"\])*$
                        type: string
                      type: array
                    kind:
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                type: array
              matchConditions:
                description: As in a webhook configuration. Overrides the module's
                  own.
                items:
                  properties:
                    expression:
                      type: string
                    name:
                      type: string
                  required:
                  - expression
                  - name
                  type: object
                type: array
              mode:
                default: enforce
                description: In monitor mode the policy only warns of what it would
                  have done.
                enum:
                - enforce
                - monitor
                type: string
              module:
                description: builtin:NAME, configmap://NAMESPACE/NAME/KEY or oci://REFERENCE.
                  The last two may end in @sha256:HEX.
                minLength: 1
                type: string
              namespaceSelector:
                description: As in a webhook configuration. Overrides the module's
                  own.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              objectSelector:
                description: As in a webhook configuration. Overrides the module's
                  own.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              order:
                default: 0
                description: Lower runs first, then by name. The config file's policies
                  come first among those of order 0.
                format: int32
                type: integer
              phase:
                description: Overrides the module's own.
                enum:
                - mutating
                - validating
                type: string
              registry:
                description: How to reach the registry of an oci:// module.
                properties:
                  caBundle:
                    description: The PEM certificates of a private CA.
                    type: string
                  plainHttp:
                    description: Whether the registry is reached without TLS.
                    type: boolean
                  pullSecret:
                    description: A kubernetes.io/dockerconfigjson Secret in wasmgate's
                      namespace.
                    type: string
                type: object
              rules:
                description: As in a webhook configuration. Overrides the module's
                  own.
                items:
                  properties:
                    apiGroups:
                      items:
                        type: string
                      type: array
                    apiVersions:
                      items:
                        type: string
                      type: array
                    ifSetting:
                      description: The rule counts only while this setting is `true`.
                      type: string
                    operations:
                      items:
                        enum:
                        - CREATE
                        - UPDATE
                        - DELETE
                        - CONNECT
                        - '*'
                        type: string
                      type: array
                    resources:
                      items:
                        type: string
                      type: array
                    scope:
                      enum:
                      - Cluster
                      - Namespaced
                      - '*'
                      type: string
                  required:
                  - apiGroups
                  - operations
                  - resources
                  type: object
                type: array
              settings:
                description: The module's own settings, which it checks at load.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              workloads:
                description: 'Applies a validating policy about Pods to the templates
                  of workloads: true, false, or a list such as [deployments, jobs].
                  Overrides the module''s own.'
                x-kubernetes-preserve-unknown-fields: true
            required:
            - module
            type: object
          status:
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      nullable: true
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      nullable: true
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - status
                  - type
                  type: object
                nullable: true
                type: array
              lastMatch:
                description: What the policy matched when it last loaded, for a replica
                  that starts while it cannot load.
                nullable: true
                type: string
              moduleDigest:
                description: The SHA-256 of the module that last loaded.
                nullable: true
                type: string
              observedGeneration:
                description: The latest generation that has either become ready or
                  failed.
                format: int64
                nullable: true
                type: integer
              violations:
                description: How many violations the last scan found in the stored
                  objects.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: WasmPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
