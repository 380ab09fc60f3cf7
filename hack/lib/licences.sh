# shellcheck shell=bash
# The licences of all that is linked into the static binary. Source it, and call it from the checkout.
set -euo pipefail

third_party_licences() {
  local target
  target=$(rustc -vV | sed -n 's/^host: //p')
  echo "crd-bootstrap is linked with the following."
  _licences_of_runtime "$target"
  _licences_linked_crates "$target" | while IFS=$'\t' read -r folder heading; do
    _licences_heading "$heading"
    _licences_of_crate "$folder"
  done
}

_licences_heading() {
  printf '\n%s\n%b\n\n' "$(printf '=%.0s' {1..80})" "$1"
}

# _licences_of_runtime TARGET
_licences_of_runtime() {
  local file
  _licences_heading "The Rust standard library, of $(rustc --version)\nLicence: MIT OR Apache-2.0"
  if [[ $1 != *-gnu ]]; then
    _licences_heading "musl\nLicence: MIT"
    return
  fi
  _licences_heading "The GNU C Library, $(getconf GNU_LIBC_VERSION)\nLicence: LGPL-2.1-or-later"
  echo "To link crd-bootstrap with another build of it, run hack/release in crd-bootstrap's source."
  for file in /usr/share/doc/libc6/copyright /usr/share/common-licenses/LGPL-2.1; do
    cat "$file" || log "warning: add glibc's licence to THIRD-PARTY-LICENSES before you publish this"
  done
}

# _licences_linked_crates TARGET: a folder and a heading on each line. Metadata alone would list unused features' crates.
_licences_linked_crates() {
  local linked
  linked=$(cargo tree --locked --target "$1" --edges normal,no-proc-macro --prefix none --format '{p}' | cut -d ' ' -f 1,2)
  cargo metadata --locked --format-version 1 --filter-platform "$1" | jq -r --arg linked "$linked" '
    .packages[] | select(.source and ("\(.name) v\(.version)" | IN($linked | split("\n")[])))
    | (.manifest_path | rtrimstr("/Cargo.toml")) + "\t\(.name) \(.version)\\nLicence: \(.license // "below")"
      + (.repository | if . then "\\nSource: \(.)" else "" end)
      + (.authors | if length > 0 then "\\nAuthors: \(join(", "))" else "" end)'
}

# _licences_of_crate FOLDER
_licences_of_crate() {
  local file files
  mapfile -t files < <(find "$1" -type f -iregex '.*/\(licen[cs]e\|copying\|copyright\|notice\|unlicense\)[^/]*' \
    ! -name '*.rs' | LC_ALL=C sort)
  ((${#files[@]} > 0)) || echo "The crate is published without a licence file. The standard text applies."
  for file in "${files[@]}"; do
    printf -- '--- %s\n%s\n\n' "${file#"$1"/}" "$(<"$file")"
  done
}
