# shellcheck shell=bash
# What each tool runs. A function is called TOOL_ACTION, and takes a folder that prepare_release has filled.

readonly CRD_PATH=/apis/apiextensions.k8s.io/v1/customresourcedefinitions
readonly RESYNC_SECONDS=10

ours_install() {
  tracked "${binary:?}" apply --from "$1/files" --bundle-version "$(<"$1/version")"
}

ours_reapply() {
  ours_install "$1"
}

ours_upgrade() {
  ours_install "$1"
}

ours_restamp() {
  tracked "$binary" apply --from "$1/files" --bundle-version 99.0.0
}

ours_run() {
  local status=0
  start_controller "$1" && _track_controller || status=1
  stop_controller
  cat "${work:?}/controller.log"
  return "$status"
}

# Any stretch of this length has the requests of one resync.
ours_resync() {
  sleep "$RESYNC_SECONDS"
  _track_controller
}

# start_controller RELEASE [FLAG]...: returns once it is ready.
start_controller() {
  local log=${work:?}/controller.log
  : >"$log"
  "$binary" run --from "$1/files" --bundle-version "$(<"$1/version")" --listen 127.0.0.1:0 "${@:2}" >>"$log" 2>&1 &
  controller=$!
  _await_ready "$log"
}

_track_controller() {
  awk '$1 == "VmHWM:" { print $2 }' "/proc/$controller/status" >>"$work/peaks"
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
  _send_to_each "$1" ""
}

curl_annotate() {
  _send_to_each "$1" "?fieldManager=curl" application/merge-patch+json '{"metadata":{"annotations":{"bench":"1"}}}'
}

curl_dry_run() {
  _apply_each "$1" "&dryRun=All"
}

curl_run() {
  _apply_each "$1" "" && _await_last_crd "$1"
}

_apply_each() {
  _send_to_each "$1" "?fieldManager=curl&force=true$2" application/apply-patch+yaml "@$1/json/NAME"
}

# Ready means discoverable, so the raw applies are timed to that too. The polls must take no CPU from the server, so
# they share one process and connection, and ask only for the CRD that was sent last. That can only favour them.
_await_last_crd() {
  local name url answers poller status=0
  name=$(tail -n 1 "$1/names")
  url=${server:?}/apis/${name#*.}/$(<"$1/last-version")
  curl_config >"$work/poll"
  exec {answers}< <(
    exec curl --disable --silent --no-buffer --config "$work/poll" --no-fail --rate 50/s "$url?pretty=0&poll=[1-90000]"
  )
  poller=$!
  grep -qF "\"name\":\"${name%%.*}\"" <&"$answers" || status=$?
  exec {answers}<&-
  kill "$poller" 2>/dev/null || true
  return "$status"
}

# _send_to_each RELEASE QUERY [CONTENT_TYPE BODY]: a GET or a PATCH of each CRD, 4 at a time. NAME in BODY is its name.
_send_to_each() {
  local release=$1 query=$2 type=${3:-} body=${4:-} name common separator=""
  common=$(curl_config)
  body=${body//\"/\\\"}
  while read -r name; do
    printf '%s\n' "$separator" "$common" "output = /dev/null" "url = \"${server:?}$CRD_PATH/$name$query\""
    if [[ -n $type ]]; then
      printf '%s\n' "request = PATCH" "header = \"Content-Type: $type\"" 'header = "Expect:"' \
        "data-binary = \"${body/%NAME/$name}\""
    fi
    separator=next
  done <"$release/names" >"$work/requests"
  tracked curl --disable --no-progress-meter --fail-early --parallel --parallel-immediate --parallel-max 4 \
    --config "$work/requests"
}
