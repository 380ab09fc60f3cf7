# shellcheck shell=bash disable=SC2154 # hack/e2e sets $root and $work.
# What clients were told and what the CRD went through, to hold against etcd.
set -euo pipefail

readonly CRD_KEY=/registry/apiextensions.k8s.io/customresourcedefinitions/widgets.demo.example.com
readonly WIDGET_KEYS=/registry/demo.example.com/widgets/
# The load balancer, and each API server by itself, since the balancer avoids one that is slow.
# In a subshell, since the settings fix one node's number.
read -ra SERVERS <<<"$(
  # shellcheck source-path=SCRIPTDIR source=../node/settings.sh
  source "$root/hack/node/settings.sh"
  echo "$LOAD_BALANCER_IP $(node_ip 1) $(node_ip 2) $(node_ip 3)"
)"
readonly SERVERS

etcdctl() {
  local pki=$work/cp1/private/etc/kubernetes/pki/etcd endpoints
  printf -v endpoints 'https://%s:2379,' "${SERVERS[@]:1}"
  network run etcdctl --endpoints "${endpoints%,}" --cacert "$pki/ca.crt" \
    --cert "$pki/healthcheck-client.crt" --key "$pki/healthcheck-client.key" "$@"
}

# The client is a ServiceAccount, which the gate does not exempt.
start_the_client() {
  kubectl create serviceaccount client
  kubectl create clusterrolebinding client --clusterrole cluster-admin --serviceaccount default:client
  printf '%s\n' "cacert = $work/cp1/private/etc/kubernetes/pki/ca.crt" \
    "header = \"Authorization: Bearer $(kubectl create token client --duration 4h)\"" >"$work/client.curl"
  touch "$work/ledger"
  network run "$root/hack/e2e.d/client" "$work" "${SERVERS[@]}" >"$work/client.log" 2>&1 &
  client=$!
  # It moves to another member by itself, and goes on from the revision that it had reached.
  etcdctl watch --rev 1 "$CRD_KEY" >"$work/crd-history" 2>"$work/watch.log" &
  client_writes '"size"'
}

# client_writes TEXT: waits until a write that has TEXT is acknowledged, after those so far.
client_writes() {
  wait_for 120 "the client to write $1" _has_entry "$(($(wc -l <"$work/ledger") + 1))" "$1"
}

_has_entry() {
  tail -n "+$1" "$work/ledger" | grep -F "$2"
}

etcd_holds_every_acknowledged_value() {
  local stored
  touch "$work/client.stop"
  wait "$client"
  stored=$(etcdctl get --prefix --print-value-only "$WIDGET_KEYS")
  expect "the acknowledged writes that etcd lacks" "" \
    "$(comm -23 <(cut -d ' ' -f 1,2 "$work/ledger" | sort) <(jq -Scr '"\(.metadata.name) " + (.spec | tojson)' <<<"$stored" | sort))"
  expect "the versions in etcd" demo.example.com/v1 "$(jq -r .apiVersion <<<"$stored" | sort -u)"
  expect "the versions in managedFields" demo.example.com/v1 \
    "$(jq -r '.metadata.managedFields // [{}] | .[].apiVersion' <<<"$stored" | sort -u)"
  expect "the objects that can be listed" "$(jq -s length <<<"$stored")" "$(kubectl get "$WIDGETS" --output name | wc -l)"
  log "etcd holds all $(wc -l <"$work/ledger") acknowledged objects"
}

# Each revision of the CRD, as its stamp and the number of fields in its last version.
crd_history() {
  grep '^{' "$work/crd-history" | jq -r '[.metadata.annotations["crd-bootstrap/version"], (.spec.validation //
    .spec.versions[-1].schema | .openAPIV3Schema.properties.spec.properties | length)] | join(" ")' | uniq | paste -sd ,
}

crds_never_moved_back() {
  expect "the deletions" "" "$(grep -x DELETE "$work/crd-history")"
  expect "the CRD's history" "1.0.0 1,2.0.0 2,3.0.0 3,4.0.0 3" "$(crd_history)"
}
