# shellcheck shell=bash
# A throwaway etcd and kube-apiserver on loopback. Source it:
#
#   source hack/lib/cluster.sh
#   cluster=$(mktemp -d)
#   trap 'cluster_stop "$cluster"' EXIT
#   cluster_start "$cluster"
#   wait_for 10 "the default namespace" kubectl get namespace default
#
# It needs curl and openssl. CLUSTER_ETCD names another etcd than the server's own. wait_for comes from common.sh.
set -euo pipefail

_cluster_hack=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$_cluster_hack/lib/common.sh"

# cluster_start DIR: starts a cluster with its state in DIR, which must be empty or absent, since cluster_stop removes
# it. Exports KUBECONFIG (DIR/kubeconfig, an admin), KUBECACHEDIR and PATH. After a failure nothing is left running.
cluster_start() {
  local dir binaries attempt
  dir=$(absolute_path "${1:?usage: cluster_start DIR}")
  if [[ -e $dir && -n $(ls -A "$dir") ]]; then
    log "$dir is not empty: a cluster needs a folder of its own"
    return 1
  fi
  binaries=$("$_cluster_hack/control-plane") || return
  export PATH=$binaries:$PATH
  # Set before anything can fail, so that a caller who carries on never reaches the user's own cluster.
  export KUBECONFIG=$dir/kubeconfig
  export KUBECACHEDIR=$dir/kubectl-cache

  mkdir -p "$dir" || return
  chmod 700 "$dir" || return
  touch "$dir/.cluster"
  _cluster_write_credentials "$dir" || return

  for attempt in 1 2 3 4 5; do
    if _cluster_launch "$dir"; then
      return 0
    fi
    _cluster_end_processes "$dir" || break
    # Someone else can take a port between our choosing it and the server binding it.
    grep -qs 'address already in use' "$dir/etcd.log" "$dir/apiserver.log" || break
    log "a port was taken on attempt $attempt"
  done
  log "the cluster did not start"
  tail -n 20 "$dir"/*.log >&2
  return 1
}

# cluster_stop DIR: ends the cluster's two processes and removes DIR. It works from any shell, and more than once.
cluster_stop() {
  local dir
  dir=$(absolute_path "${1:?usage: cluster_stop DIR}")
  if [[ -e $dir/.cluster ]]; then
    _cluster_end_processes "$dir" || return
    rm -rf "$dir"
  elif [[ -d $dir ]]; then
    rmdir "$dir" 2>/dev/null || log "$dir holds no cluster: left alone"
  fi
}

_cluster_write_credentials() {
  local dir=$1 token
  token=$(openssl rand -hex 24) || return
  echo "$token" >"$dir/admin.token"
  echo "$token,admin,admin,system:masters" >"$dir/tokens.csv"
  if ! openssl genrsa -out "$dir/service-account.key" 2048 2>"$dir/openssl.log"; then
    cat "$dir/openssl.log" >&2
    return 1
  fi
  rm "$dir/openssl.log"
}

# Prints a port below the range that outgoing connections use. Binding it is the only test of whether it is free.
_cluster_random_port() {
  echo $((10000 + 0x$(openssl rand -hex 2) % 22000))
}

_cluster_launch() {
  local dir=$1 etcd_url peer_url port
  etcd_url=http://127.0.0.1:$(_cluster_random_port)
  peer_url=http://127.0.0.1:$(_cluster_random_port)
  port=$(_cluster_random_port)
  rm -rf "$dir/etcd" "$dir/etcd.log" "$dir/apiserver.log"

  _cluster_spawn "$dir" etcd "${CLUSTER_ETCD:-etcd}" \
    --data-dir "$dir/etcd" \
    --listen-client-urls "$etcd_url" \
    --advertise-client-urls "$etcd_url" \
    --listen-peer-urls "$peer_url" \
    --initial-advertise-peer-urls "$peer_url" \
    --initial-cluster "default=$peer_url"
  # Its own log, not a probe: whatever answers on a clashing port could be someone else's etcd.
  _cluster_await "$dir" etcd grep -q 'ready to serve client requests' "$dir/etcd.log" || return

  # The advertised address only names the server in its endpoints, which take no loopback address. Nothing dials it.
  _cluster_spawn "$dir" apiserver kube-apiserver \
    --etcd-servers "$etcd_url" \
    --bind-address 127.0.0.1 \
    --advertise-address 192.0.2.1 \
    --secure-port "$port" \
    --cert-dir "$dir/certs" \
    --token-auth-file "$dir/tokens.csv" \
    --authorization-mode RBAC \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$dir/service-account.key" \
    --service-account-signing-key-file "$dir/service-account.key" \
    --service-cluster-ip-range 10.96.0.0/16
  _cluster_await "$dir" apiserver _cluster_is_ready "$dir" "$port" || return

  _cluster_write_kubeconfig "$dir" "$port"
}

# _cluster_spawn DIR NAME CMD...
_cluster_spawn() {
  local dir=$1 name=$2 pid
  shift 2
  "$@" </dev/null >"$dir/$name.log" 2>&1 &
  pid=$!
  # Otherwise a bare `wait` in the caller would hang on the server.
  disown "$pid" 2>/dev/null || true
  echo "$pid" >"$dir/$name.pid"
  _cluster_start_time "$pid" >"$dir/$name.started"
}

# _cluster_start_time PID: prints nothing for a process that has exited, reaped or not. With the pid it identifies a
# process, so that a pid file left from before a reboot cannot get another one killed.
_cluster_start_time() {
  if [[ -d /proc/self ]]; then
    awk '{ sub(/.*\) /, "") } $1 != "Z" || $18 > 1 { print $20 }' "/proc/$1/stat" 2>/dev/null || true
  else
    ps -o lstart= -p "$1" || true
  fi
}

# _cluster_has_exited DIR NAME
_cluster_has_exited() {
  [[ ! -f $1/$2.pid || ! -s $1/$2.started || $(_cluster_start_time "$(<"$1/$2.pid")") != "$(<"$1/$2.started")" ]]
}

# _cluster_await DIR NAME CMD...: waits for CMD to succeed, and fails as soon as the server exits.
_cluster_await() {
  wait_for 90 "$2 to be ready" _cluster_is_settled "$@" && ! _cluster_has_exited "$1" "$2"
}

_cluster_is_settled() {
  _cluster_has_exited "$1" "$2" || "${@:3}"
}

# The server writes apiserver.crt itself: its certificate, followed by the CA that signed it.
_cluster_is_ready() {
  local dir=$1 port=$2
  curl --disable --fail --silent --show-error --max-time 5 --noproxy '*' --cacert "$dir/certs/apiserver.crt" \
    "https://127.0.0.1:$port/readyz"
}

_cluster_write_kubeconfig() {
  local dir=$1 port=$2
  cat >"$dir/kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: local
contexts:
  - name: local
    context: {cluster: local, user: admin}
clusters:
  - name: local
    cluster:
      server: https://127.0.0.1:$port
      certificate-authority-data: $(openssl base64 -A -in "$dir/certs/apiserver.crt")
users:
  - name: admin
    user:
      token: "$(<"$dir/admin.token")"
YAML
  chmod 600 "$dir/kubeconfig"
}

# SIGKILL, because the data is about to be deleted and a graceful API server can take a minute to drain its watches.
_cluster_end_processes() {
  local dir=$1 name
  for name in apiserver etcd; do
    if ! _cluster_has_exited "$dir" "$name"; then
      kill -KILL "$(<"$dir/$name.pid")" 2>/dev/null || true
      wait_for 30 "$name to exit" _cluster_has_exited "$dir" "$name" || return
    fi
    rm -f "$dir/$name.pid" "$dir/$name.started"
  done
}
