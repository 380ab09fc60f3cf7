# shellcheck shell=bash
# Takes one sample: what a tool's action costs it, and the cluster in $work/cluster.

start_samples() {
  _record bundle row tool wall_s peak_mb own_cpu_s server_cpu_s requests crd_writes 3>"${samples:?}"
}

# record_failure LABEL ROW TOOL
record_failure() {
  _record "$@" failed 3>>"$samples"
}

_record() {
  local IFS=$'\t'
  echo "$*" >&3
}

# tracked CMD...: runs CMD, and notes its peak memory.
tracked() {
  command time --quiet --format %M --append --output "${work:?}/peaks" "$@"
}

# attempt TOOL ACTION RELEASE: does the action unmeasured.
attempt() {
  { "$1_$2" "$3" && _is_installed "$3"; } >"$work/tool.log" 2>&1 || _explain_failure "$1 $2"
}

# measure LABEL ROW TOOL ACTION RELEASE
measure() {
  local label=$1 row=$2 tool=$3 action=$4 release=$5 TIMEFORMAT='%3R %3U %3S'
  local before after ticks wall user system
  log "$label: $row, $tool"
  server=$(awk '$1 == "server:" { print $2 }' "$KUBECONFIG")
  : >"$work/peaks"
  # A controller that has just turned ready may still be reading.
  [[ $action != resync ]] || _await_quiet_server
  before=$(_request_counts)
  _await_quiet_server
  ticks=$(_server_ticks)
  if { time "${tool}_$action" "$release" >"$work/tool.log" 2>&1; } 2>"$work/times" &&
    ticks=$(($(_server_ticks) - ticks)) && after=$(_request_counts) &&
    { [[ $action == dry_run ]] || _is_installed "$release" >"$work/tool.log" 2>&1; }; then
    read -r wall user system <"$work/times"
    _record "$label" "$row" "$tool" "$wall" \
      "$(_calculate "$(sort -n "$work/peaks" | tail -n 1) / 1024")" \
      "$(_calculate "$user + $system")" \
      "$(_calculate "$ticks / $(getconf CLK_TCK)")" \
      $((${after% *} - ${before% *} - 1)) \
      $((${after#* } - ${before#* })) 3>>"$samples"
  else
    record_failure "$label" "$row" "$tool"
    _explain_failure "$tool $action"
  fi
}

# The lines of a curl config for one request as the administrator.
curl_config() {
  printf '%s\n' fail http1.1 'noproxy = "*"' "cacert = \"$work/cluster/certs/apiserver.crt\"" \
    "header = \"Authorization: Bearer $(<"$work/cluster/admin.token")\""
}

_calculate() {
  awk "BEGIN { print $1 }"
}

_explain_failure() {
  log "$1 failed:"
  tail -n 3 "$work/tool.log" | cut -c 1-300 >&2
  return 1
}

# A tool is not credited with exiting 0.
_is_installed() {
  "${binary:?}" status --wait --timeout 5m --from "$1/files"
}

# Prints the administrator's requests, this one included, and all writes and dry runs of CRDs. The server's own
# requests run as another user, and write only the status.
_request_counts() {
  curl_config | curl --disable --silent --show-error --config - "$server/metrics" | awk '
    /^authenticated_user_requests\{username="admin"\}/ { requests = $NF }
    /^apiserver_request_total.*resource="customresourcedefinitions".*subresource="",verb="(APPLY|PATCH|POST|PUT)"/ {
      writes += $NF
    }
    END { printf "%d %d\n", requests, writes }'
}

# The CPU time of kube-apiserver and etcd.
_server_ticks() {
  awk '{ sub(/.*\) /, ""); ticks += $12 + $13 } END { print ticks }' \
    "/proc/$(<"$work/cluster/apiserver.pid")/stat" "/proc/$(<"$work/cluster/etcd.pid")/stat"
}

# The server builds its OpenAPI documents after an install has ended, which the next sample must not pay for.
_await_quiet_server() {
  wait_for 300 "the server to be idle" _is_server_quiet || true
}

_is_server_quiet() {
  local ticks
  ticks=$(_server_ticks)
  sleep 0.5
  (($(_server_ticks) - ticks <= $(getconf CLK_TCK) / 20))
}
