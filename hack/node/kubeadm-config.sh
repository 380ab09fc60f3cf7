# shellcheck shell=bash
# What a node gives to kubeadm. Needs settings.sh and images.sh.
set -euo pipefail

_node_registration() {
  cat <<YAML
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  imagePullPolicy: Never
  kubeletExtraArgs:
    - {name: node-ip, value: $NODE_IP}
YAML
}

# init_config EXTRA_YAML
init_config() {
  cat <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: $NODE_IP
$(_node_registration)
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
${NODE_NETWORK:+controlPlaneEndpoint: $LOAD_BALANCER_IP:6443}
etcd:
  local:
    imageTag: $(etcd_version)
$1
YAML
}

# join_config TOKEN CA_HASH CERTIFICATE_KEY
join_config() {
  cat <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  bootstrapToken: {apiServerEndpoint: "$LOAD_BALANCER_IP:6443", token: "$1", caCertHashes: ["$2"]}
controlPlane:
  certificateKey: "$3"
  localAPIEndpoint:
    advertiseAddress: $NODE_IP
$(_node_registration)
YAML
}

# Etcd stays as it is. There is no CoreDNS, and no image for the Job with which kubeadm tries the cluster.
upgrade_config() {
  cat <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: UpgradeConfiguration
apply:
  kubernetesVersion: $(kubeadm version --output short)
  forceUpgrade: true
  etcdUpgrade: false
  imagePullPolicy: Never
  ignorePreflightErrors: [CoreDNSUnsupportedPlugins, CoreDNSMigration, CreateJob]
node: {etcdUpgrade: false, imagePullPolicy: Never}
YAML
}

# etcd 3.4 has no /livez or /readyz, and none of kubeadm's newer flags. With this it is a cluster of one.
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
