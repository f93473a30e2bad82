# shellcheck shell=bash
# Starts a real API server at `api_server`, and points `kubectl` and wasmgate at it.

coproc control_plane { exec "${here:?}/../../scripts/control-plane" "${state:?}/cluster"; }
# shellcheck disable=SC2034 # The benchmarks read it.
read -r api_server <&"${control_plane[0]}" || fail "the control plane did not start"
export KUBECONFIG=$state/cluster/admin.kubeconfig
kubectl() { "${tools:?}/kubectl" --cache-dir "$state/cache" "$@"; }

# It stops when its input closes, which the servers hold open too.
stop_control_plane() {
  local input=${control_plane[1]}
  stop_all
  exec {input}>&-
  wait
}
