# shellcheck shell=bash
# The Deployment.
set -euo pipefail

readonly WIDGETS=widgets.demo.example.com

addon_rolls_to_the_next_release() {
  local account=system:serviceaccount:kube-system:crd-bootstrap-addon-demo
  choose demo 1.0.0
  follow deploy install
  put_widget demo.example.com small '{"size": "1"}'

  choose demo 1.1.0
  follow deploy install
  expect "the ready replicas" 2 "$(of addon deployments .status.readyReplicas)"
  expect "the stamps" "1.1.0 1.1.0" "$(stamp "$WIDGETS") $(stamp gadgets.demo.example.com)"
  put_widget demo.example.com blue '{"colour": "blue"}'

  expect "the account" "${account##*:}" "$(of addon deployments .spec.template.spec.serviceAccountName)"
  fails_saying Forbidden kubectl --as "$account" delete crd "$WIDGETS"
  fails_saying Forbidden kubectl --as "$account" label crd "$PROPERTIES" touched=yes
  fails_saying Forbidden kubectl --as "$account" label "$WIDGETS" blue touched=yes
  fails_saying Forbidden kubectl --as "$account" --namespace kube-system get secrets
  wait_for 30 "the budget to count the replicas" says 1 of addon poddisruptionbudgets .status.disruptionsAllowed
}

# One node has one port to give, so the second of these stalls unless the old replica goes first.
addon_rolls_on_the_host_network() {
  follow deploy install FLAGS="--host-network --replicas=1"
  choose demo 1.2.0
  follow deploy install FLAGS="--host-network --replicas=1"
  expect "the stamp" 1.2.0 "$(stamp "$WIDGETS")"
}
