# shellcheck shell=bash
# Messages, waiting and the cache, for the scripts under hack/. Source it.
set -euo pipefail

log() {
  echo "${0##*/}: $*" >&2
}

die() {
  log "$@"
  exit 1
}

# usage [ARGUMENT]: prints the comment at the top of the running script and exits, with 0 only if help was asked for.
usage() {
  local text
  text=$(awk 'NR > 1 { if (!sub(/^# ?/, "")) exit; print }' "$0")
  if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    echo "$text"
    exit 0
  fi
  echo "$text" >&2
  exit 2
}

absolute_path() {
  case $1 in
    /*) echo "$1" ;;
    *) echo "$PWD/$1" ;;
  esac
}

# Prints amd64 or arm64, and fails on any other machine.
linux_architecture() {
  case $(uname -sm) in
    "Linux x86_64") echo amd64 ;;
    "Linux aarch64" | "Linux arm64") echo arm64 ;;
    *) return 1 ;;
  esac
}

# wait_for SECONDS DESCRIPTION CMD...: runs CMD quietly until it succeeds. On timeout, shows its last output and
# returns 1. CMD runs in a subshell and is never interrupted, so give it a timeout of its own if it can hang.
wait_for() {
  local seconds=$1 description=$2 output
  local deadline=$((SECONDS + seconds))
  shift 2
  until output=$("$@" 2>&1); do
    if ((SECONDS > deadline)); then
      log "timed out after ${seconds}s waiting for $description"
      [[ -z $output ]] || echo "$output" >&2
      return 1
    fi
    sleep 0.1
  done
}

cache_root() {
  absolute_path "${CRD_BOOTSTRAP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/crd-bootstrap}"
}

# cache_fill ENTRY CMD...: unless the folder ENTRY exists, runs `CMD... FOLDER`, which must create and fill FOLDER.
#
# ENTRY is a symlink, made last, so it is either complete or absent. A rename would do that too, but a conda
# environment must stay where it was created. Do not call this as a condition: bash would ignore CMD's failures.
cache_fill() (
  entry=$1
  shift
  [[ ! -d $entry ]] || exit 0
  mkdir -p "${entry%/*}"

  # macOS has no flock. Concurrent runs there each do the work, and the first to finish is kept.
  if command -v flock >/dev/null; then
    exec 9>"$entry.lock"
    if ! flock --nonblock 9; then
      log "waiting for another run to fill $entry"
      flock 9
    fi
    [[ ! -d $entry ]] || exit 0
    # Under the lock, these can only be the remains of a killed run.
    rm -rf "$entry".files.*
  fi
  if [[ -L $entry && ! -d $entry ]]; then
    rm -f "$entry"
  fi

  files=$(mktemp -d "$entry.files.XXXXXX")
  trap '[[ $entry -ef $files/content ]] || rm -rf "$files"' EXIT
  "$@" "$files/content"
  ln -sn "${files##*/}/content" "$entry" 2>/dev/null || [[ -d $entry ]] || die "could not create $entry"
)
