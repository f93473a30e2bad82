# Generated from webhook/cluster/src/exception.rs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: wasmgate
  name: wasmpolicyexceptions.wasmgate.dev
spec:
  group: wasmgate.dev
  names:
    kind: WasmPolicyException
    plural: wasmpolicyexceptions
    singular: wasmpolicyexception
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="InUse")].reason
      name: Use
      type: string
    - jsonPath: .status.waived
      name: Waived
      type: integer
    - jsonPath: .spec.expires
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.reason
      name: Reason
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Waives some findings of some policies.
        properties:
          spec:
            properties:
              codes:
                description: Only findings with these codes.
                items:
                  type: string
                type: array
              containers:
                description: Only findings in these containers, or in volumes that
                  only they mount.
                items:
                  type: string
                type: array
              expires:
                description: The time from which it waives nothing.
                format: date-time
                type: string
              kinds:
                description: Only objects of these kinds, such as Deployment, and
                  the Pods that they own.
                items:
                  type: string
                type: array
              names:
                description: Only objects of these names, and the Pods that they own.
                  A final * stands for any ending.
                items:
                  type: string
                type: array
              namespaces:
                description: Only objects in these namespaces, and these Namespaces
                  themselves.
                items:
                  type: string
                type: array
              objectSelector:
                description: Only objects with these labels. Whoever may label an
                  object can meet it.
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
              policies:
                description: The names of the policies whose findings it waives.
                items:
                  type: string
                minItems: 1
                type: array
              reason:
                description: Why it exists, for its readers.
                type: string
            required:
            - policies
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
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              waived:
                description: How many findings it waived in the stored objects at
                  the last scan.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: WasmPolicyException
        type: object
    served: true
    storage: true
    subresources:
      status: {}
