# shellcheck shell=bash
# What the scripts share.

die() { echo "${0##*/}: $*" >&2; exit 1; }

step() { printf '\n==> %s\n' "$*"; }

# Prints the comment that opens the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

need() { # PROGRAM...
  local program
  for program; do command -v "$program" >/dev/null || die "$program is not on PATH"; done
}

need_rust() {
  command -v cargo >/dev/null || die "Rust is not installed. Install it with rustup, and run this again."
  command -v cc >/dev/null || die "no C compiler is installed. On Debian or Ubuntu: apt-get install build-essential"
}

# Builds one program and prints its path.
build_program() { # --bin|--bench NAME [CARGO-ARGUMENT...]
  cargo build --locked "$@" --message-format json-render-diagnostics |
    sed -n '/"kind":\["'"${1#--}"'"\].*"name":"'"$2"'"/s/.*"executable":"\([^"]*\)".*/\1/p'
}

# shellcheck disable=SC2120
build_loam() { build_program --bin loam "$@"; } # [CARGO-ARGUMENT...]

install_crds() {
  kubectl apply --server-side -f crds/ >/dev/null
  kubectl wait --for condition=Established -f crds/ >/dev/null
}

# Start time of a live process. It is stored with each pid, so that a reused pid is never signalled.
born() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'; }

remember() { echo "$2 $(born "$2")" >"$1"; } # PIDFILE PID

alive() { # PIDFILE
  local pid time
  [[ -f $1 ]] && read -r pid time <"$1" && [[ -n $time && $(born "$pid") == "$time" ]]
}
