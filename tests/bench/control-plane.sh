# shellcheck shell=bash
# Starts a real API server at `api_server`, and points `kubectl` and wasmgate at it.

coproc control_plane { exec "${here:?}/../../scripts/control-plane" "${state:?}/cluster"; }
read -r api_server <&"${control_plane[0]}" || fail "the control plane did not start"
export KUBECONFIG=$state/cluster/admin.kubeconfig
kubectl() { "${tools:?}/kubectl" --cache-dir "$state/cache" "$@"; }
api() { curl --silent --noproxy '*' --cacert cluster/ca.crt --header "Authorization: Bearer $(<cluster/admin.token)" "$@"; }

# create_each GROUP_VERSION_PATH RESOURCE: creates the object on each line, far sooner than kubectl would.
create_each() {
  awk -v base="$api_server/$1" -v resource="$2" -v token="$(<cluster/admin.token)" '{
    within = match($0, /"namespace":"[^"]*/) ? "/namespaces/" substr($0, RSTART + 13, RLENGTH - 13) : ""
    if (NR > 1) print "next"
    printf "url %s%s/%s\njson %s\n", base, within, resource, $0
    printf "fail\nnoproxy *\ncacert cluster/ca.crt\noauth2-bearer %s\n", token
  }' | curl --silent --show-error --no-progress-meter --fail-early --parallel --parallel-max 8 --config - >/dev/null ||
    fail "cannot create the $2"
}

# namespaces FIRST LAST
namespaces() {
  seq -f '{"metadata":{"name":"n%.0f","labels":{"team":"shop","environment":"production"}}}' "$1" "$2"
}

# It stops when its input closes, which the servers hold open too.
stop_control_plane() {
  local input=${control_plane[1]}
  stop_all
  exec {input}>&-
  wait
}
