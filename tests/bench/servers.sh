# shellcheck shell=bash
# The contenders, each a COMMAND for `start`. The first that starts must be a wasmgate, which makes the certificate.

wasmgate_serve() {
  exec taskset -c 0 "${wasmgate:?}" serve --listen "${address:?}" --cert-dir certs "$@"
}

# policies MODULE FIRST LAST [KEYS]: entries of a config, with @ in KEYS standing for the policy's number.
# Each gets a module of its own, told apart by a custom section, so that they share no code or memory.
policies() {
  local number copy keys=${4:-}
  for ((number = $2; number <= $3; number++)); do
    copy=$number-${1##*/}
    [[ -f $copy ]] || { cat "$1" && printf '\x00\x05\x04%04d' $number; } >"$copy"
    echo "  - {name: p$number, module: $copy, ${keys//@/$number}}"
  done
}

# wasmgate_with COMMAND...: COMMAND prints the entries.
wasmgate_with() {
  { echo policies: && "$@"; } >"config-${port:?}.yaml"
  wasmgate_serve --config "config-$port.yaml"
}

no_policy() { echo '  []'; }

cel_rule() {
  cat <<'YAML'
  - name: p1
    module: builtin:cel
    rules: [{operations: [CREATE, UPDATE], apiGroups: [""], resources: [pods]}]
    settings:
      validations:
        - expression: >-
            ['initContainers', 'containers', 'ephemeralContainers'].all(list,
            object.spec[?list].orValue([]).all(it, it.?securityContext.?privileged.orValue(false) != true))
YAML
}

enforced_baseline() { sed 's/&mode monitor/\&mode enforce/' "${here:?}/../../deploy/baseline.yaml"; }

wasmgate_with_baseline() {
  enforced_baseline >baseline.yaml
  wasmgate_serve --config baseline.yaml
}

validating() { policies "${examples:?}/no-privileged.wasm" 1 "$@"; }

mutating() { policies "$examples/default-labels.wasm" 1 "$1" 'settings: {labels: {l@: v@}}'; }

# one_of_a_hundred KEYS: KEYS keep the other 99 from matching.
one_of_a_hundred() { validating 1 && policies "$examples/no-privileged.wasm" 2 100 "$1"; }

validating_rule() {
  cat <<REGO
deny contains concat(": ", ["p$1", container.name]) if {
	some list in ["initContainers", "containers", "ephemeralContainers"]
	some container in input.request.object.spec[list]
	container.securityContext.privileged == true
}
REGO
}

mutating_rule() {
  cat <<REGO
patch contains {"op": "add", "path": "/metadata/labels/l$1", "value": "v$1"} if {
	not input.request.object.metadata.labels.l$1
}
REGO
}

# opa_with validating|mutating COUNT
opa_with() {
  local number
  cp "${here:?}/$1.rego" policy.rego
  for ((number = 1; number <= $2; number++)); do "$1_rule" $number; done >>policy.rego
  opa_serve policy.rego
}

# opa_serve FILE...
opa_serve() {
  exec taskset -c 0 "${tools:?}/opa" run --server --skip-version-check --log-level error --addr "https://$address" \
    --tls-cert-file certs/tls.crt --tls-private-key-file certs/tls.key "$@"
}

# Starts all that check "no privileged container" once, and confirms their verdicts at the given sizes.
# BENCH_MODULES adds wasm modules, and BENCH_WEBHOOKS running servers, each as NAME=WHERE.
start_checkers() {
  local first=${#contenders[@]} entry name size
  start "wasmgate, 1 policy" /validate wasmgate_with validating 1
  for entry in ${BENCH_MODULES:-}; do
    start "wasmgate, ${entry%%=*}" /validate wasmgate_with policies "$(cd "${launched_from:?}" && realpath "${entry#*=}")" 1 1
  done
  start "OPA, 1 rule" / opa_with validating 1
  for entry in ${BENCH_WEBHOOKS:-}; do
    contenders+=("${entry%%=*}")
    # shellcheck disable=SC2034
    urls["${entry%%=*}"]=${entry#*=}
  done
  for name in "${contenders[@]:first}"; do
    for size in "$@"; do
      expect "$name" "$size.json" true
      expect "$name" "$size-privileged.json" false
    done
  done
}
