# shellcheck shell=bash
# What the benchmark scripts share. Sourcing it answers --help, goes to the project's folder and installs the tools.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"
[[ ${1:-} != -h && ${1:-} != --help ]] || { usage; exit; }
cd "$(dirname "$0")/.." || exit

tools=$(scripts/lib/toolchain)
eval "$tools"

# Prints the path of $LOAM, or else of a fresh release build.
# shellcheck disable=SC2120
release_loam() { realpath "${LOAM:-$(build_loam --release "$@")}"; } # [CARGO-ARGUMENT...]

# Of the numbers on standard input.
median() { sort -n | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

# How many requests with such labels the API server has answered.
requests() { # PATTERN
  kubectl get --raw /metrics | awk -v only="$1" '/^apiserver_request_total/ && $0 ~ only { n += $NF } END { print n + 0 }'
}
