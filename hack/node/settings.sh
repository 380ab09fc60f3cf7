# shellcheck shell=bash
# What the node's scripts must agree on.
# shellcheck disable=SC2034 # Used by the scripts that source this one.
set -euo pipefail

# The addresses are from ranges reserved for documentation, and exist only in the nodes' own network namespaces.
node_ip() {
  echo "192.0.2.1$(($1 - 1))"
}

readonly NODE_NUMBER=${NODE_NUMBER:-1}
readonly NODE_NAME=cp$NODE_NUMBER
NODE_IP=$(node_ip "$NODE_NUMBER")
readonly NODE_IP LOAD_BALANCER_IP=192.0.2.1 NODE_SUBNET=192.0.2.0/24
readonly POD_SUBNET=198.51.100.0/24
readonly IMAGE_REPOSITORY=localhost
readonly PAUSE_IMAGE=$IMAGE_REPOSITORY/pause:node
readonly KUBEADM_CONFIG=/etc/kubernetes/kubeadm.yaml
readonly KUBEADM_PATCHES=/etc/kubernetes/patches

# The node sees the host's files in these, and its writes go to its own state.
readonly NODE_OVERLAY_FOLDERS=(/etc /usr/libexec)
# These start empty, so that nothing is picked up from a Kubernetes or containerd on the host.
readonly NODE_EMPTY_FOLDERS=(/etc/cni /etc/containerd /etc/kubernetes /var/lib /var/log)

# Prints the folder that holds the CNI plugins, or fails.
cni_folder() {
  local folder
  for folder in /usr/lib/cni /usr/libexec/cni /opt/cni/bin; do
    if [[ -x $folder/ptp && -x $folder/host-local && -x $folder/loopback ]]; then
      echo "$folder"
      return
    fi
  done
  return 1
}
