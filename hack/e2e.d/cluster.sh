# shellcheck shell=bash disable=SC2154 # hack/e2e sets $root and $work.
# Ways to ask the node, and to judge its answers.
set -euo pipefail

node() {
  "$root/hack/node/ctl" "$@"
}

network() {
  "$root/hack/node/network" "$@"
}

# on NUMBER CMD...: CMD, with that node in place of the first.
on() {
  NODE_NUMBER=$1 NODE_DIR=$work/cp$1 "${@:2}"
}

kubectl() {
  node run kubectl --request-timeout 20s "$@"
}

boot_the_node() {
  local archive
  node start
  for archive in "$work"/images/*.tar; do
    node import "$archive"
  done
}

# expect WHAT EXPECTED ACTUAL
expect() {
  [[ $2 == "$3" ]] || die "$1: expected '$2', got '$3'"
}

# says TEXT CMD...: whether CMD, succeeding or not, prints TEXT.
says() {
  local output
  output=$("${@:2}" 2>&1) || true
  [[ $output == *"$1"* ]] || {
    log "no '$1' in: $output"
    return 1
  }
}

# fails_saying TEXT CMD...
fails_saying() {
  local output
  if output=$("${@:2}" 2>&1); then
    log "${*:2} succeeded: $output"
    return 1
  fi
  says "$1" echo "$output"
}

# of COMPONENT KIND JSONPATH: a field of each of the chosen bundle's objects.
of() {
  kubectl --namespace kube-system get "$2" --output "jsonpath={.items[*]$3}" \
    --selector "crd-bootstrap/bundle=$NAME,app.kubernetes.io/component=$1"
}

stamp() {
  kubectl get crd "$1" --output 'jsonpath={.metadata.annotations.crd-bootstrap/version}'
}

# put_widget GROUP NAME SPEC: kubectl rejects a field that the schema lacks.
put_widget() {
  kubectl create --filename - <<<"{\"apiVersion\": \"$1/v1\", \"kind\": \"Widget\", \"metadata\": {\"name\": \"$2\"}, \"spec\": $3}"
}

show_cluster() {
  kubectl get pods,jobs --all-namespaces --output wide
  kubectl --namespace kube-system get events --field-selector type=Warning | tail -n 15
  # shellcheck disable=SC2016 # The node's shell expands it.
  node run sh -c 'tail -n 15 /var/log/pods/*crd-bootstrap*/*/*.log'
}
