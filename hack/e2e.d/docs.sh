# shellcheck shell=bash disable=SC2154 # hack/e2e sets $root and $work.
# Takes commands from the docs, so that the two cannot drift apart.
set -euo pipefail

# block PAGE NAME: prints the code block that follows the marker.
block() {
  awk -v marker="<!-- e2e: $2 -->" '
    $0 == marker { found = 1; next }
    found && /^```/ { if (inside) exit; inside = 1; next }
    inside { print; lines++ }
    END { exit !lines }' "$root/docs/$1.md" || die "docs/$1.md has no block marked $2"
  echo "$1 $2" >>"$work/blocks-run"
}

# follow PAGE NAME [VARIABLE=VALUE...]: runs the block on the node, for the release that `choose` set.
follow() {
  local commands
  commands=$(block "$1" "$2") || return
  node run env IMAGE="$IMAGE" BUNDLE="$BUNDLE" NAME="$NAME" FLAGS= "${@:3}" bash -eo pipefail -c "$commands"
}

marked_blocks() {
  (cd "$root/docs" && grep '^<!-- e2e: ' -- *.md | sed 's/\.md:<!-- e2e:\(.*\) -->/\1/' | sort)
}

every_ha_block_was_run() {
  expect "the blocks run" "$(marked_blocks | grep ' ha-')" "$(sort -u "$work/blocks-run" | grep ' ha-')"
}

every_marked_block_was_run() {
  expect "the blocks run" "$(marked_blocks | grep -v ' ha-')" "$(sort -u "$work/blocks-run")"
}
