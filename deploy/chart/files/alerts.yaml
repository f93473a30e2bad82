groups:
  - name: wasmgate
    rules:
      - alert: WasmgatePolicyFailing
        expr: sum by (policy) (rate(wasmgate_policy_evaluations_total{outcome=~"failed|unfinished|out_of_.*"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} is being skipped or is refusing writes.
          description: Repeat a write with --dry-run=server. The cause goes to the caller.
      - alert: WasmgateLoadFailed
        expr: max(wasmgate_failed_loads) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica runs an older version of a policy, which a restart would lose.
          description: See kubectl get wasmpolicies, and the log.
      - alert: WasmgateCRDMissing
        expr: max(wasmgate_crd_missing) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No WasmPolicy is enforced.
          description: Install the CRD, and apply the policies again.
      - alert: WasmgateOverloaded
        expr: sum(rate(wasmgate_requests_total{outcome=~"overloaded|expired"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests get no verdict.
          description: Find the slow policy in wasmgate_policy_duration_seconds, or add replicas.
      - alert: WasmgateCertificateExpiring
        expr: min(wasmgate_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The renewal of the certificate is failing.
          description: The log names the cause.
      - alert: WasmgateFailingOpen
        expr: sum(rate(apiserver_admission_webhook_fail_open_count{name=~".*wasmgate.dev"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The API server cannot reach wasmgate, and writes pass unchecked.
          description: Check the pods and the Service.
      - alert: WasmgateDecisionsDropped
        expr: sum(rate(wasmgate_decision_log_dropped_total[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The decision log is losing lines.
          description: Check the disk or the collector that takes them.
