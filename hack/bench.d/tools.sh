# shellcheck shell=bash
# What each tool runs. A function is called TOOL_ACTION, and takes a folder that prepare_release has filled.

readonly CRD_PATH=/apis/apiextensions.k8s.io/v1/customresourcedefinitions

ours_install() {
  tracked "${binary:?}" apply --from "$1/files" --bundle-version "$(<"$1/version")"
}

ours_reapply() {
  ours_install "$1"
}

ours_upgrade() {
  ours_install "$1"
}

ours_run() {
  local log=${work:?}/controller.log status=0
  : >"$log"
  "$binary" run --from "$1/files" --bundle-version "$(<"$1/version")" --listen 127.0.0.1:0 >>"$log" 2>&1 &
  controller=$!
  _await_ready "$log" && awk '$1 == "VmHWM:" { print $2 }' "/proc/$controller/status" >>"$work/peaks" || status=1
  stop_controller
  cat "$log"
  return "$status"
}

stop_controller() {
  if [[ -n ${controller:-} ]]; then
    kill -KILL "$controller" 2>/dev/null || true
    wait "$controller" 2>/dev/null || true
    controller=
  fi
}

# Polls from within bash, since a curl every 20 ms would take CPU from the server.
_await_ready() {
  local log=$1 port="" deadline=$((SECONDS + 1800))
  while kill -0 "$controller" && ((SECONDS < deadline)); do
    if [[ -z $port && $(<"$log") =~ address=127\.0\.0\.1:([1-9][0-9]*) ]]; then
      port=${BASH_REMATCH[1]}
    fi
    if [[ -n $port ]] && _answers_ok 3<>"/dev/tcp/127.0.0.1/$port"; then
      return 0
    fi
    sleep 0.02
  done
  return 1
}

_answers_ok() {
  local code
  printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
  read -r -t 10 _ code _ <&3 && [[ $code == 200 ]]
}

kubectl_reapply() {
  tracked kubectl apply --server-side --filename "$1/files"
}

kubectl_install() {
  kubectl_reapply "$1" && tracked kubectl wait --for condition=Established --timeout 30m crd --all
}

kubectl_upgrade() {
  # It exits 1 when there are differences.
  tracked kubectl diff --server-side --filename "$1/files" >/dev/null || (($? == 1)) || return
  kubectl_install "$1"
}

helm_install() {
  local -x HELM_CACHE_HOME=$work/cluster/helm HELM_CONFIG_HOME=$work/cluster/helm HELM_DATA_HOME=$work/cluster/helm
  tracked helm upgrade --install --namespace default --wait --timeout 30m bench "$1/chart"
}

helm_reapply() {
  helm_install "$1"
}

helm_upgrade() {
  helm_install "$1"
}

curl_get() {
  _send_to_each "$1" GET
}

curl_run() {
  local deadline=$((SECONDS + 1800))
  _send_to_each "$1" PATCH || return
  # Ready means discoverable, so the raw applies are timed to that too.
  until _is_discoverable "$1"; do
    ((SECONDS < deadline)) || return
    sleep 0.05
  done
}

_is_discoverable() {
  local listed
  listed=$(curl_config | curl --disable --silent --config - "${server:?}/apis" \
    --header 'Accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList' |
    jq -r '.items[] | .metadata.name as $group | .versions[].resources[]? | "\(.resource).\($group)"') || return
  ! grep -qvxFf <(echo "$listed") "$1/names"
}

# _send_to_each RELEASE METHOD: one request for each CRD, 4 at a time.
_send_to_each() {
  local release=$1 method=$2 name common separator=""
  common=$(curl_config)
  while read -r name; do
    printf '%s\n' "$separator" "$common" "output = /dev/null" "request = $method"
    if [[ $method == PATCH ]]; then
      echo "url = \"${server:?}$CRD_PATH/$name?fieldManager=curl&force=true\""
      echo 'header = "Content-Type: application/apply-patch+yaml"'
      echo 'header = "Expect:"'
      echo "data-binary = \"@$release/json/$name\""
    else
      echo "url = \"$server$CRD_PATH/$name\""
    fi
    separator=next
  done <"$release/names" >"$work/requests"
  tracked curl --disable --no-progress-meter --fail-early --parallel --parallel-immediate --parallel-max 4 \
    --config "$work/requests"
}
