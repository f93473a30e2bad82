# Made from deploy/chart by scripts/manifests. Change the chart, or patch these in an overlay.
---
# GKE admits pods of a system priority class only into a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
  namespace: "wasmgate-system"
spec:
  hard: {pods: "500"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-cluster-critical"]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
  namespace: "wasmgate-system"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: wasmgate
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
  namespace: "wasmgate-system"
---
# The pods fill it in.
apiVersion: v1
kind: Secret
metadata:
  name: wasmgate-certificates
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
  namespace: "wasmgate-system"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: wasmgate-config
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
  namespace: "wasmgate-system"
data:
  config.yaml: '{}'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
rules:
  - apiGroups:
    - admissionregistration.k8s.io
    resourceNames:
    - wasmgate
    resources:
    - mutatingwebhookconfigurations
    - validatingwebhookconfigurations
    verbs:
    - get
    - list
    - watch
    - update
  - apiGroups:
    - apiregistration.k8s.io
    resources:
    - apiservices
    verbs:
    - list
    - watch
  - apiGroups:
    - wasmgate.dev
    resources:
    - wasmpolicies
    - wasmpolicyexceptions
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - wasmgate.dev
    resources:
    - wasmpolicies/status
    - wasmpolicyexceptions/status
    verbs:
    - patch
  - apiGroups:
    - ""
    resources:
    - namespaces
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resourceNames:
    - kube-dns
    resources:
    - services
    verbs:
    - list
    - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wasmgate}
subjects:
  - {kind: ServiceAccount, name: wasmgate, namespace: "wasmgate-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
  namespace: "wasmgate-system"
rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - wasmgate
    resources:
    - leases
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - ""
    resources:
    - configmaps
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - get
  - apiGroups:
    - ""
    resourceNames:
    - wasmgate-certificates
    resources:
    - secrets
    verbs:
    - get
    - list
    - watch
    - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
  namespace: "wasmgate-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wasmgate}
subjects:
  - {kind: ServiceAccount, name: wasmgate, namespace: "wasmgate-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
  namespace: "wasmgate-system"
spec:
  selector:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
  namespace: "wasmgate-system"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: wasmgate
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/name: wasmgate
    spec:
      serviceAccountName: wasmgate
      # wasmgate repairs the cluster's DNS, so it must not need it.
      dnsPolicy: Default
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: wasmgate
              app.kubernetes.io/component: webhook
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: wasmgate
              app.kubernetes.io/component: webhook
      containers:
        - name: wasmgate
          image: "localhost/wasmgate:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --register
            - --service=wasmgate
            - --listen=0.0.0.0:8443
            - --metrics-listen=0.0.0.0:9464
            - --config=/etc/wasmgate/config/config.yaml
            - --cert-secret=wasmgate-certificates
            - --ca-lifetime=10y
            - --cert-lifetime=90d
            - --drain-seconds=10
            - --log-format=json
            - --log-level=info
          ports:
            - {name: https, containerPort: 8443}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 96Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/wasmgate/config, readOnly: true}
      volumes:
        - {name: config, configMap: {name: wasmgate-config}}
---
# The pods fill in the webhooks. The install owns the object, so it goes even if they are all dead.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
---
# The pods fill in the webhooks. The install owns the object, so it goes even if they are all dead.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: wasmgate
  labels:
    app.kubernetes.io/name: wasmgate
    app.kubernetes.io/managed-by: kustomize
