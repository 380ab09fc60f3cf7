# shellcheck shell=bash disable=SC2154 # hack/e2e sets $root and $work.
# Three control-plane nodes that run different releases, of Kubernetes and of the bundle. The gate fails closed.
set -euo pipefail

readonly OLD_KUBERNETES=1.33.4 NEW_KUBERNETES=1.34.3

build_ha_releases() {
  demo_release 1.0.0 v1beta1 size
  demo_release 2.0.0 v1beta1 size colour
  demo_release 3.0.0 v1beta1 size colour shape
  VERSIONS=v1 demo_release 4.0.0 v1 size colour shape
  crd Widget addon.example.com v1 size | release addon 1.0.0
  crd Widget addon.example.com v1 size colour | release addon 1.1.0
  build_images
}

# Writes this node's pod for the chosen release, and waits for it.
run_pod() {
  follow static-pod pod FLAGS=--gate
  await_pod
}

await_pod() {
  wait_for 180 "the pod to be ready with $IMAGE" pod_runs "${IMAGE##*:}"
}

pod_runs() {
  says "version=\"$1\"" pod_get /metrics && [[ $(pod_get /readyz) == ok ]]
}

leads() {
  says "crd_bootstrap_leader 1" pod_get /metrics
}

# Prints the node whose pod leads.
leading_node() {
  local number
  for number in 1 2 3; do
    ! on "$number" leads 2>/dev/null || { echo "$number" && return; }
  done
  return 1
}

first_node_starts_behind_the_gate() {
  CLUSTER_ETCD=$("$root/hack/debian-etcd")
  export CLUSTER_ETCD NODE_NETWORK=$work/network KUBERNETES_VERSION=$OLD_KUBERNETES
  network up
  choose demo 1.0.0
  boot_the_node
  follow static-pod files POLICY=Deny
  block static-pod kubeadm | node init -
  follow static-pod rbac
  follow static-pod kubeconfig
  follow static-pod check
  await_pod
}

other_nodes_join_behind_the_gate() {
  local number
  for number in 2 3; do
    on "$number" boot_the_node
    on "$number" follow static-pod files POLICY=Deny
    follow static-pod ha-kubeconfig ADDRESS="${SERVERS[number]}"
    on "$number" follow static-pod ha-install
    on "$number" node join "$work/cp1"
    on "$number" await_pod
    client_writes "${SERVERS[number]}"
  done
  expect "the members of etcd" 3 "$(etcdctl member list | grep -c 'started.*false$')"
}

kubeadm_upgrade_follows_the_pre_step() {
  local number
  choose demo 2.0.0
  follow pre-step command
  client_writes colour

  KUBERNETES_VERSION=$NEW_KUBERNETES
  node upgrade apply
  on 2 node upgrade node
  on 3 node upgrade node

  follow static-pod rbac
  for number in 1 2 3; do
    wait_for 120 "the new API server" says "v$NEW_KUBERNETES" kubectl --server "https://${SERVERS[number]}:6443" get --raw /version
    says authorization-config on "$number" node run cat /etc/kubernetes/manifests/kube-apiserver.yaml
    wait_for 120 "the older pod" on "$number" pod_runs 1.0.0
    on "$number" run_pod
    client_writes "${SERVERS[number]}"
  done
}

# With no pre-step this time, and on a node that does not lead.
first_pod_to_be_upgraded_leads() {
  choose demo 3.0.0
  follow static-pod rbac
  wait_for 60 "a leader" leading_node
  newest=$([[ $(leading_node) == 2 ]] && echo 3 || echo 2)
  on "$newest" run_pod
  wait_for 60 "the newest pod to lead" on "$newest" leads
  expect "the stamp" 3.0.0 "$(stamp "$WIDGETS")"
  client_writes shape
}

leaders_node_is_lost_and_comes_back_with_an_old_release() {
  on "$newest" node halt
  wait_for 120 "an older pod to lead" leading_node
  client_writes shape

  # As if its disk had been restored from a backup.
  choose demo 1.0.0
  crd-bootstrap manifests static-pod "$BUNDLE" --gate --image "$IMAGE" \
    --out "$work/cp$newest/private/etc/kubernetes/manifests/crd-bootstrap.yaml"
  on "$newest" node resume
  on "$newest" await_pod
  client_writes "${SERVERS[newest]}"
  expect "the stamps" "3.0.0 3.0.0" "$(stamp "$WIDGETS") $(stamp gadgets.demo.example.com)"
}

other_pods_follow() {
  local number
  choose demo 3.0.0
  for number in 1 2 3; do
    on "$number" run_pod
  done
}

api_server_task() {
  node run ctr --namespace k8s.io containers list --quiet 'labels."io.kubernetes.container.name"==kube-apiserver' |
    grep -Ff - <(node run ctr --namespace k8s.io tasks list) | awk '$3 == "RUNNING" { print $1 }' | grep .
}

# The server stands still for two seconds in every three, so it learns of each new definition late.
lag() {
  local task
  task=$(api_server_task)
  until [[ -e $work/lag.stop ]]; do
    node run ctr --namespace k8s.io tasks pause "$task"
    sleep 2
    node run ctr --namespace k8s.io tasks resume "$task"
    sleep 1
  done
}

storage_has_moved() {
  says v1 kubectl --server "https://${SERVERS[1]}:6443" get crd "$WIDGETS" --output 'jsonpath={.status.storedVersions[1]}'
}

restart_api_server_once_storage_has_moved() {
  wait_for 300 "storage to move" on 1 storage_has_moved
  node run ctr --namespace k8s.io tasks kill --signal KILL "$(api_server_task)"
}

version_is_retired_while_one_server_lags_and_another_restarts() {
  local lagging restarting number
  choose demo 4.0.0
  on 3 lag &
  lagging=$!
  on 2 restart_api_server_once_storage_has_moved &
  restarting=$!
  follow pre-step command FLAGS=--migrate || { touch "$work/lag.stop" && false; }
  touch "$work/lag.stop"
  wait "$lagging"
  wait "$restarting"

  for number in 1 2 3; do
    client_writes "v1 ${SERVERS[number]}"
    wait_for 120 "the older pod" on "$number" pod_runs 3.0.0
  done
  expect "the versions" 'v1 ["v1"]' \
    "$(kubectl get crd "$WIDGETS" --output 'jsonpath={.spec.versions[*].name} {.status.storedVersions}')"
}

addon_leader() {
  kubectl --namespace kube-system get lease crd-bootstrap-addon --output 'jsonpath={.spec.holderIdentity}'
}

addon_rolls_out() {
  node run kubectl --namespace kube-system rollout status deployment --selector "crd-bootstrap/bundle=$NAME" --timeout 3m
}

addon_repairs() {
  kubectl patch crd widgets.addon.example.com --type merge --patch '{"spec": {"names": {"shortNames": ["edited"]}}}'
  wait_for 60 "the edit to be undone" \
    says "[]" kubectl get crd widgets.addon.example.com --output 'jsonpath=[{.spec.names.shortNames}]'
}

addon_survives_a_drain_and_rollout_undo() {
  local leader drained
  choose addon 1.0.0
  follow deploy install
  choose addon 1.1.0
  follow deploy install
  put_widget addon.example.com blue '{"colour": "blue"}'

  leader=$(addon_leader)
  drained=$(kubectl --namespace kube-system get pod "${leader%%_*}" --output 'jsonpath={.spec.nodeName}')
  node run kubectl drain "$drained" --ignore-daemonsets --timeout 3m
  addon_rolls_out
  addon_repairs
  kubectl uncordon "$drained"

  kubectl --namespace kube-system rollout undo deployment --selector "crd-bootstrap/bundle=$NAME"
  addon_rolls_out
  expect "the image" localhost/addon:1.0.0 "$(of addon deployments '.spec.template.spec.containers[0].image')"
  expect "the stamp" 1.1.0 "$(stamp widgets.addon.example.com)"
  kubectl label widgets.addon.example.com blue edited=yes
  says '"colour":"blue"' etcdctl get --print-value-only /registry/addon.example.com/widgets/default/blue
}
