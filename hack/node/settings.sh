# shellcheck shell=bash
# What the node's scripts must agree on.
# shellcheck disable=SC2034 # Used by the scripts that source this one.
set -euo pipefail

readonly NODE_NAME=cp1
# From ranges reserved for documentation. They exist only in the node's network namespace.
readonly NODE_IP=192.0.2.10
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
