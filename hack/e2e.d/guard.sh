# shellcheck shell=bash
# Moving over from Helm, the guard, and uninstalling.
set -euo pipefail

readonly MOVED=widgets.moved.example.com

guard_stops_kubectl_and_helm() {
  new_chart legacy
  crd Widget moved.example.com v1 size >legacy/templates/crd.yaml
  node run helm install legacy ./legacy >/dev/null
  wait_for 30 "the chart's CRD" put_widget moved.example.com precious '{"size": "1"}'
  crd Widget moved.example.com v1 size colour | release moved 1.0.0
  choose moved 1.0.0
  follow upgrading adopt
  follow deploy guard
  wait_for 30 "the guard" fails_saying confirm-delete kubectl delete crd "$MOVED" --dry-run=server

  fails_saying "kubectl annotate crd $MOVED" kubectl delete crd "$MOVED"
  says confirm-delete node run helm uninstall legacy --debug

  expect "the CRD's deletion time" "" "$(kubectl get crd "$MOVED" --output 'jsonpath={.metadata.deletionTimestamp}')"
  kubectl get "$MOVED" precious

  says keep kubectl get crd "$MOVED" --output 'jsonpath={.metadata.annotations.helm\.sh/resource-policy}'
  follow upgrading guards
  kubectl get validatingadmissionpolicybinding crd-bootstrap-write-guard-moved
  follow deploy delete CRD="$MOVED"
  fails_saying NotFound kubectl get crd "$MOVED"
}

uninstalling_leaves_the_crds() {
  choose demo 1.5.0
  follow deploy uninstall
  expect "what is left" "" "$(of addon deployments,clusterroles,serviceaccounts .metadata.name)"
  expect "the widgets" "blue round small" "$(kubectl get "$WIDGETS" --output 'jsonpath={.items[*].metadata.name}')"
}
