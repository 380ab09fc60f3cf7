# shellcheck shell=bash
# What the node's scripts must agree on.
# shellcheck disable=SC2034 # Used by the scripts that source this one.
set -euo pipefail

readonly NODE_NAME=cp1
# From a range reserved for documentation. It exists only in the node's network namespace.
readonly NODE_IP=192.0.2.10
readonly IMAGE_REPOSITORY=localhost
readonly PAUSE_IMAGE=$IMAGE_REPOSITORY/pause:node
readonly KUBEADM_CONFIG=/etc/kubernetes/kubeadm.yaml
readonly KUBEADM_PATCHES=/etc/kubernetes/patches

# The node sees the host's files in these, and its writes go to its own state.
readonly NODE_OVERLAY_FOLDERS=(/etc /usr/libexec)
# These start empty, so that nothing is picked up from a Kubernetes or containerd on the host.
readonly NODE_EMPTY_FOLDERS=(/etc/cni /etc/containerd /etc/kubernetes /var/lib /var/log)
