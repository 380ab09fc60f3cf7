# shellcheck shell=bash disable=SC2154 # hack/e2e sets $work.
# Bundles that are in no image: in a folder of the node, in ConfigMaps, and in a Helm hook.
set -euo pipefail

readonly PROMETHEUSES=prometheuses.monitoring.coreos.com

# choose_stock NAME FLAGS
# shellcheck disable=SC2034 # The docs' blocks read these.
choose_stock() {
  NAME=$1 IMAGE=$(<"$work/images/base") BUNDLE=$2
}

# put_on_node VERSION FIELD...
put_on_node() {
  crd Widget hosted.example.com v1 "${@:2}" >crds/widgets.yaml
  echo "{name: hosted, bundles: [{name: hosted, version: $1, from: widgets.yaml}]}" >crds/bundles.yaml
  follow static-pod host-path FLAGS=--gate
  wait_for 120 "release $1" says "$1" stamp widgets.hosted.example.com
}

has_no_static_pod() {
  local pods
  pods=$(kubectl --namespace kube-system get pods --selector app.kubernetes.io/name=crd-bootstrap --output name) && [[ -z $pods ]]
}

static_pod_reads_a_folder_of_the_node() {
  choose_stock hosted ""
  mkdir crds
  node run rm /etc/kubernetes/manifests/crd-bootstrap.yaml
  wait_for 60 "the other bundle's pod to go" has_no_static_pod
  (umask 077 && put_on_node 1.0.0 size)
  put_on_node 1.1.0 size colour
  wait_for 30 "the gate to open" tenant_lists_pods
}

# list_bundles RELEASE FIELDS RELEASE FIELDS CHART: for Gateway API, prometheus-operator and a chart.
list_bundles() {
  cat >bundles.yaml <<YAML
name: platform
bundles:
  - {name: gateway-api, version: $1, from: $(gateway_api "$1" "$2")}
  - {name: prometheus-operator, version: $3, from: $(prometheus_operator "$3" "$4")}
  - {name: charted, from: $5}
YAML
}

platform_stamps() {
  echo "$(stamp httproutes.gateway.networking.k8s.io) $(stamp "$PROMETHEUSES") $(stamp widgets.charted.example.com)"
}

sorted() {
  tr ' ' '\n' | sort | xargs
}

one_deployment_installs_and_upgrades_a_file_of_bundles() {
  local mounted
  choose_stock platform --bundles=bundles.yaml
  list_bundles v1.2.1 400 v0.76.2 700 "$(packaged_chart 1.0.0 size)"
  follow bundles-file deploy
  expect "the stamps" "1.2.1 0.76.2 1.0.0" "$(platform_stamps)"
  put_widget charted.example.com small '{"size": "1"}'

  list_bundles v1.6.1 550 v0.93.0 800 "$(packaged_chart 1.1.0 size colour)"
  follow bundles-file deploy
  expect "the stamps" "1.6.1 0.93.0 1.1.0" "$(platform_stamps)"
  expect "the widget" 1 "$(kubectl get widgets.charted.example.com small --output 'jsonpath={.spec.size}')"
  expect "the Deployments" crd-bootstrap-platform "$(of addon deployments .metadata.name)"

  mounted=$(of addon deployments ..configMap.name | sorted)
  [[ $(of addon configmaps .metadata.name | sorted) != "$mounted" ]] || die "the old ConfigMaps have gone too soon"
  follow deploy prune FLAGS=--inline
  expect "the ConfigMaps" "$mounted" "$(of addon configmaps .metadata.name | sorted)"

  follow deploy uninstall
  follow bundles-file remove
  expect "the ConfigMaps" "" "$(of addon configmaps .metadata.name)"
  fails_saying NotFound kubectl --namespace kube-system get lease crd-bootstrap-charted
}

# hook_installs RELEASE FIELDS
hook_installs() {
  choose_stock prometheus-operator "--from=$(prometheus_operator "$@") --bundle-name=prometheus-operator --bundle-version=$1"
  follow pre-step helm-inline
  expect "the stamp" "${1#v}" "$(stamp "$PROMETHEUSES")"
  expect "the hook's ConfigMaps, afterwards" "" "$(of job configmaps .metadata.name)"
}

helm_hook_carries_its_crds() {
  kubectl delete crd --selector crd-bootstrap/bundle=prometheus-operator
  hook_installs v0.76.2 700
  hook_installs v0.93.0 800
}
