abi: 1
name: cel
summary: Runs validations and mutations written in CEL, as Kubernetes' admission policies do.
settings:
  validations: Each has an expression, and may have a message, a messageExpression and a code.
  mutations: Each has a patchType, and a jsonPatch or an applyConfiguration with an expression.
  variables: Each has a name and an expression, which is evaluated at its first use.
  params: The value of `params`.
  paramRef: The objects that are `params` instead, by apiVersion, kind, namespace, and name or selector.
  matchConditions: Conditions that may read params, unlike those of the policy's entry.
  auditAnnotations: Each has a key and a valueExpression.
  dialect: kubernetes or kyverno. The default is kubernetes.
