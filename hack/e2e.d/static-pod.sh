# shellcheck shell=bash
# The static pod and its gate, from before `kubeadm init` to their removal. The gate fails closed: the harder case.
set -euo pipefail

readonly PROPERTIES=clusterproperties.about.k8s.io
readonly POD_KUBECONFIG=/etc/kubernetes/crd-bootstrap/kubeconfig

tenant_lists_pods() {
  kubectl --as tenant get pods
}

pod_get() {
  node run curl --silent --max-time 5 "http://127.0.0.1:10270$1"
}

pod_log() {
  kubectl --namespace kube-system logs --tail -1 --selector app.kubernetes.io/component=static-pod
}

pod_is_ready_with() {
  says "$1" of static-pod pods '.status.containerStatuses[?(@.ready==true)].image' && says ok pod_get /readyz
}

pod_container() {
  of static-pod pods '.status.containerStatuses[0].containerID'
}

# Shows that the controller is at work, and not only alive.
expect_repair() {
  kubectl delete crd "$PROPERTIES" --wait=false
  wait_for 60 "the CRD to be put back" crd_has_another_uid "$1"
}

crd_uid() {
  kubectl get crd "$PROPERTIES" --output 'jsonpath={.metadata.uid}'
}

crd_has_another_uid() {
  local uid
  uid=$(crd_uid) && [[ $uid != "$1" ]]
}

kubeadm_init_finishes_behind_the_gate() {
  choose_embedded
  follow static-pod files POLICY=Deny
  block static-pod kubeadm | node init -
  kubectl create clusterrolebinding tenant --clusterrole cluster-admin --user tenant
  wait_for 60 "the gate to deny" fails_saying "waiting for the CRDs of the bundle kubernetes-core" tenant_lists_pods
}

static_pod_installs_and_opens_the_gate() {
  follow static-pod rbac
  follow static-pod kubeconfig
  follow static-pod pod FLAGS=--gate
  follow static-pod check
  wait_for 90 "the pod to be Ready" pod_is_ready_with "$IMAGE"
  wait_for 5 "the gate to open" tenant_lists_pods
  kubectl --as tenant create --filename - <<<'{"apiVersion": "about.k8s.io/v1beta1", "kind": "ClusterProperty",
    "metadata": {"name": "id"}, "spec": {"value": "e2e"}}'
  fails_saying Forbidden kubectl --as stranger get pods
}

api_server_container() {
  kubectl --namespace kube-system get pod kube-apiserver-cp1 --output 'jsonpath={..containerStatuses[0].containerID}' |
    grep containerd
}

static_pod_survives_an_api_server_restart() {
  local container server uid
  container=$(pod_container) uid=$(crd_uid)
  # Kubelet reports a static pod some time after it has started it.
  wait_for 120 "the API server's mirror pod" api_server_container
  server=$(api_server_container)
  node run ctr --namespace k8s.io tasks kill --signal KILL "${server##*/}"
  wait_for 30 "the pod to notice" says "the API server" pod_get /readyz
  says ok pod_get /livez
  wait_for 90 "the API server" kubectl get --raw /readyz
  expect_repair "$uid"
  wait_for 90 "the pod to be Ready" pod_is_ready_with "$IMAGE"
  expect "the container" "$container" "$(pod_container)"
}

certificate_expiry() {
  pod_get /metrics | grep '^crd_bootstrap.*expir'
}

expiry_differs_from() {
  local expiry
  expiry=$(certificate_expiry) && [[ $expiry != "$1" ]]
}

has_reloaded() {
  (($(pod_log | grep -c "credentials on disk have changed") == $1))
}

static_pod_takes_up_a_replaced_kubeconfig() {
  local container expiry
  container=$(pod_container) expiry=$(certificate_expiry)
  follow static-pod kubeconfig
  wait_for 30 "the new certificate to be in use" expiry_differs_from "$expiry"

  # By name this time, which the image must resolve with no C library on disk.
  node run sed -i 's|server: .*|server: https://cp1:6443|' "$POD_KUBECONFIG"
  wait_for 30 "the new address to be in use" has_reloaded 2
  expect_repair "$(crd_uid)"
  expect "the container" "$container" "$(pod_container)"
}

expect_upgraded_crds() {
  expect "the stamps" "99.0.0 99.0.0" "$(stamp "$PROPERTIES") $(stamp widgets.core.example.com)"
  says created kubectl get crd "$PROPERTIES" --output 'jsonpath={..additionalPrinterColumns[*].name}'
}

static_pod_upgrades_and_never_downgrades() {
  choose kubernetes-core 99.0.0
  follow static-pod rbac
  follow static-pod pod FLAGS=--gate
  wait_for 120 "the newer pod to be Ready" pod_is_ready_with "$IMAGE"
  expect_upgraded_crds

  choose_embedded
  follow static-pod pod FLAGS=--gate
  wait_for 120 "the older pod to be Ready" pod_is_ready_with "$IMAGE"
  wait_for 30 "the older pod to lead" says "crd_bootstrap_leader 1" pod_get /metrics
  expect_upgraded_crds
  wait_for 5 "the gate to be open" tenant_lists_pods
}

removing_the_gate_lets_users_back_in() {
  follow deploy remove
  wait_for 60 "the missing gate to shut users out" fails_saying "connection refused" tenant_lists_pods
  follow static-pod remove
  wait_for 90 "the API server to reload" tenant_lists_pods
}
