# shellcheck shell=bash
# Builds and runs the crate in xtask/. Source it.
set -euo pipefail

_xtask_checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
_xtask_target=$_xtask_checkout/target/xtask

# xtask COMMAND ARGUMENT...: replaces this shell. Not `cargo run`, whose variables would reach the product's build.
xtask() {
  if _xtask_is_older_than "$_xtask_checkout"/xtask/{Cargo.*,src}; then
    _xtask_build
  fi
  exec "$_xtask_target/xtask" "$_xtask_checkout" "$@"
}

# xtask_cargo ARGUMENT...: cargo, without the settings that a caller means for the product.
xtask_cargo() (
  cd "$_xtask_checkout/xtask"
  unset CARGO_BUILD_TARGET CARGO_ENCODED_RUSTFLAGS CARGO_INCREMENTAL RUSTFLAGS
  CARGO_TARGET_DIR=$_xtask_target CARGO_BUILD_BUILD_DIR=$_xtask_target cargo "$@"
)

# _xtask_is_older_than PATH...: without cargo, since tests call this often, many at once, and some with a bare PATH.
_xtask_is_older_than() {
  local path
  for path in "$@"; do
    if [[ $path -nt $_xtask_target/xtask ]] || { [[ -d $path ]] && _xtask_is_older_than "$path"/*; }; then
      return 0
    fi
  done
  return 1
}

_xtask_build() {
  local copy=$_xtask_target/xtask.$$
  if ! command -v cargo >/dev/null; then
    echo "${0##*/}: this host cannot run it: cargo is missing. Install Rust, or put cargo on the PATH" >&2
    exit 77
  fi
  echo "${0##*/}: building xtask" >&2
  mkdir -p "$_xtask_target"
  touch "$copy.started"
  if ! xtask_cargo build --quiet --locked --example xtask </dev/null >&2; then
    rm "$copy.started"
    echo "${0##*/}: could not build xtask: see cargo's message above" >&2
    exit 1
  fi
  cp "$_xtask_target/debug/examples/xtask" "$copy"
  # Dated before the build, so that an edit during it counts. Renamed, because another caller may be running it.
  touch -r "$copy.started" "$copy"
  mv -f "$copy" "$_xtask_target/xtask"
  rm "$copy.started"
}
