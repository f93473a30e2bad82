# shellcheck shell=bash
# What the benchmarks share: servers on core 0, wrk on core 1, and rounds in which the servers take turns.
# Every benchmark's arguments are the wasmgate binary and the folder of the example policies.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 WASMGATE POLICIES_FOLDER" >&2 && exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
wasmgate=$(realpath "$1") examples=$(realpath "$2")
tools=$(realpath "${WASMGATE_TOOLS:-$here/../../.tools}")/bin
readonly ROUNDS=${ROUNDS:-7} ROUND_SECONDS=${ROUND_SECONDS:-2} CONNECTIONS=8
command -v wrk >/dev/null || { echo "wrk is missing: apt-get install wrk" >&2 && exit 2; }
[[ -x $tools/opa && -x $tools/kubectl ]] || { echo "a program is missing: scripts/tools bench" >&2 && exit 2; }

# By a contender's name, which is also its label in the tables.
declare -A urls=() pids=()
contenders=()
port=${BENCH_PORT:-18443}
launched_from=$PWD
state=$(mktemp -d)
trap 'stop_all; rm -rf "$state"' EXIT
cd "$state"
export KUBECONFIG=/dev/null XDG_CACHE_HOME=$state/cache
unset WASMGATE_CACHE_DIR
# shellcheck source=tests/bench/reviews.sh
source "$here/reviews.sh"
# shellcheck source=tests/bench/servers.sh
source "$here/servers.sh"

fail() {
  echo "bench: $*" >&2
  tail server.log >&2
  exit 1
}

# post NAME FILE [CURL_FLAG...]
post() {
  curl --silent --noproxy '*' --insecure --header 'Content-Type: application/json' --data-binary "@$2" "${@:3}" "${urls[$1]}"
}

# start NAME PATH COMMAND...: returns once the server has admitted the ordinary Pod. COMMAND reads `address`.
start() {
  address=127.0.0.1:$((++port))
  "${@:3}" >>server.log 2>&1 &
  pids[$1]=$! urls[$1]=https://$address$2
  contenders+=("$1")
  until (: <>"/dev/tcp/${address/://}") 2>/dev/null; do
    kill -0 "${pids[$1]}" 2>/dev/null || fail "$1 did not start"
    sleep 0.002
  done
  # A server that reads a large cluster answers 503 until it has.
  while [[ $(post "$1" 7kB.json --output answer.json --write-out '%{http_code}') == 503 ]]; do :; done
  grep -Eq '"allowed": *true' answer.json || fail "$1 did not admit the ordinary Pod: $(head -c 500 answer.json)"
}

# expect NAME FILE ALLOWED
expect() {
  post "$1" "$2" >answer.json || fail "$1 does not answer"
  grep -Eq "\"allowed\": *$3" answer.json || fail "$1 misjudged $2: $(head -c 500 answer.json)"
}

signal() { [[ -z ${pids[$2]:-} ]] || kill "-$1" "${pids[$2]}"; }

stop_all() {
  local name
  for name in "${!pids[@]}"; do
    signal KILL "$name" 2>/dev/null || true
    wait "${pids[$name]}" 2>/dev/null || true
  done
  pids=() urls=() contenders=()
}

# load NAME FILE CONNECTIONS SECONDS [RATE]: prints `RATE P50_MS P99_MS FAILED_REQUESTS`.
load() {
  taskset -c 1 wrk -t1 -c"$3" -d"$4s" --timeout 10s -s "$here/load.lua" "${urls[$1]}" -- "$2" "${@:5}" | sed -n 's/^result //p'
}

# take_turns COMMAND...: runs `COMMAND... NAME` for each contender, round after round, while the others are
# paused. A machine's speed drifts, so only neighbouring rounds can be compared.
take_turns() {
  local round name
  : >rounds
  for name in "${contenders[@]}"; do signal STOP "$name"; done
  for ((round = 1; round <= ROUNDS; round++)); do
    for name in "${contenders[@]}"; do
      signal CONT "$name"
      "$@" "$name" >turn
      signal STOP "$name"
      grep -q ' 0$' turn || fail "$name failed some requests: $(<turn)"
      printf '%s\t%s\t%s\n' "$name" $round "$(tr ' ' '\t' <turn)" >>rounds
    done
  done
  for name in "${contenders[@]}"; do signal CONT "$name"; done
}

# saturate FILE NAME
saturate() { load "$2" "$1" $CONNECTIONS "$ROUND_SECONDS"; }

median() { sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

# figure NAME POSITION: the median over the rounds of that figure of `load`.
figure() { awk -F '\t' -v name="$1" -v at="$2" '$1 == name { print $(at + 2) }' rounds | median; }

# ratio NAME OTHER POSITION: `MEDIAN (LEAST to MOST)` of the rounds' own ratios.
ratio() {
  awk -F '\t' -v name="$1" -v other="$2" -v at="$3" '
    $1 == name { above[$2] = $(at + 2) }
    $1 == other { below[$2] = $(at + 2) }
    END { for (round in above) print above[round] / below[round] }' rounds | sort -g | awk '
    function short(x) { return sprintf(x < 3 ? "%.2f" : "%.1f", x) }
    { all[NR] = $1 }
    END { printf "%s (%s to %s)\n", short(all[int((NR + 1) / 2)]), short(all[1]), short(all[NR]) }'
}

peak_memory() {
  [[ -z ${pids[$1]:-} ]] || awk '/^VmHWM/ { printf "%.0f MiB", $2 / 1024 }' "/proc/${pids[$1]}/status"
}

row() { printf '| %s ' "$@" && echo '|'; }

# table TITLE HEADING...
table() {
  printf '\n## %s\n\n' "$1"
  row "${@:2}"
  printf '|---%.0s' "${@:2}" && echo '|'
}
