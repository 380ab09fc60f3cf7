# shellcheck shell=bash
# What the node gives to `kubeadm init`. Needs settings.sh and images.sh.
set -euo pipefail

# kubeadm_config EXTRA_YAML
kubeadm_config() {
  cat <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: $NODE_IP
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  imagePullPolicy: Never
  kubeletExtraArgs:
    - {name: node-ip, value: $NODE_IP}
patches:
  directory: $KUBEADM_PATCHES
skipPhases: [addon/coredns, addon/kube-proxy]
timeouts:
  controlPlaneComponentHealthCheck: 120s
  kubeletHealthCheck: 60s
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
# Kubelet may check the kernel's settings, but not change them.
protectKernelDefaults: true
# Root may lack the capability to lower it.
oomScoreAdj: 0
makeIPTablesUtilChains: false
# A nearly full host disk must not evict pods, or collect images that cannot be pulled again.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 100Mi
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version --output short)
imageRepository: $IMAGE_REPOSITORY
etcd:
  local:
    imageTag: $(etcd_version)
$1
YAML
}

# etcd 3.4 has no /livez or /readyz, and none of kubeadm's newer flags.
etcd_patch() {
  cat <<YAML
spec:
  containers:
    - name: etcd
      command:
        - etcd
        - --name=$NODE_NAME
        - --data-dir=/var/lib/etcd
        - --listen-client-urls=https://127.0.0.1:2379
        - --advertise-client-urls=https://127.0.0.1:2379
        - --listen-peer-urls=http://127.0.0.1:2380
        - --listen-metrics-urls=http://127.0.0.1:2381
        - --client-cert-auth
        - --cert-file=/etc/kubernetes/pki/etcd/server.crt
        - --key-file=/etc/kubernetes/pki/etcd/server.key
        - --trusted-ca-file=/etc/kubernetes/pki/etcd/ca.crt
      livenessProbe: {httpGet: {path: /health}}
      readinessProbe: {httpGet: {path: /health}}
      startupProbe: {httpGet: {path: /health}}
YAML
}
