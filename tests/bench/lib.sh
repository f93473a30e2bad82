# shellcheck shell=bash
# What the benchmarks share: one server at a time on core 0, and wrk on core 1.
here=$(cd "$(dirname "$0")" && pwd)
wasmgate=$(realpath "$1") module=$(realpath "$2")
review=$here/../cases/review-pod.json
readonly ADDRESS=127.0.0.1:${BENCH_PORT:-18443}
command -v wrk >/dev/null || { echo "wrk is missing: apt-get install wrk" >&2 && exit 2; }

state=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill $server; rm -rf "$state"' EXIT
cd "$state" || exit

fail() {
  echo "bench: $*" >&2
  tail server.log >&2
  exit 1
}

# post PATH FILE [CURL_FLAG...]
post() { curl --silent --noproxy '*' --cacert certs/ca.crt --data-binary "@$2" "${@:3}" "https://$ADDRESS$1"; }

# start PATH COMMAND...: returns once the server admits the ordinary Pod.
start() {
  "${@:2}" >server.log 2>&1 &
  server=$!
  until post "$1" "$review" >answer.json; do
    kill -0 $server 2>/dev/null || fail "$2 did not start"
    sleep 0.05
  done
  grep -q '"allowed":true' answer.json || fail "$2 refused the ordinary Pod"
}

stop() {
  kill "$server"
  wait "$server" || true
  server=
}

# load PATH FILE CONNECTIONS SECONDS: prints `result RATE P99_MS FAILED_REQUESTS`.
load() {
  taskset -c 1 wrk -t1 -c"$3" -d"$4s" --timeout 10s -s "$here/load.lua" "https://$ADDRESS$1" -- "$2" | grep ^result
}

peak_mib() { awk '/^VmHWM/ { printf "%d", $2 / 1024 }' "/proc/$server/status"; }

wasmgate_serve() {
  exec taskset -c 0 "$wasmgate" serve --listen "$ADDRESS" --cert-dir certs --drain-seconds 0 "$@"
}

# Each policy gets a module of its own, told apart by a custom section, so that they share no code or memory.
wasmgate_with() {
  local number
  echo "policies:" >config.yaml
  for ((number = 1; number <= $1; number++)); do
    { cat "$module" && printf '\x00\x05\x04%04d' $number; } >"$number.wasm"
    echo "  - {name: p$number, module: $number.wasm}" >>config.yaml
  done
  wasmgate_serve --config config.yaml
}
