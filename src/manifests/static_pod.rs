//! The controller as a static pod, beside the API server.

use std::net::SocketAddr;

use k8s_openapi::api::core::v1::{HostPathVolumeSource, Pod, PodSpec, Volume, VolumeMount};
use serde_json::{Value, json};

use super::{Workload, pod};

pub(crate) const DEFAULT_KUBECONFIG: &str = "/etc/kubernetes/crd-bootstrap/kubeconfig";

/// The value of `system-node-critical`. Kubelet cannot look a class up.
const NODE_CRITICAL: i32 = 2_000_001_000;
const VOLUME: &str = "kubeconfig";

/// A file on the node. Its whole folder is mounted, because a mounted file would stay stale after a rename.
#[derive(Clone)]
pub(crate) struct NodeFile {
    pub folder: String,
    pub name: String,
}

pub(crate) fn render(
    workload: &Workload<'_>,
    kubeconfig: &NodeFile,
    listen: SocketAddr,
    gate_listen: Option<SocketAddr>,
) -> Vec<Value> {
    let (component, NodeFile { folder, name }) = (workload.component("static-pod"), kubeconfig);
    let mut container = workload.controller(listen);
    container.args.get_or_insert_default().push(format!("--kubeconfig={folder}/{name}"));
    if let Some(address) = gate_listen {
        container.args.get_or_insert_default().push(format!("--gate-listen={address}"));
        container.ports.get_or_insert_default().push(pod::port("gate", address));
    }
    container.volume_mounts = Some(vec![VolumeMount {
        name: VOLUME.into(),
        mount_path: folder.clone(),
        read_only: Some(true),
        ..Default::default()
    }]);
    // The pod may start before `kubeadm init` has made a CA to sign its kubeconfig with, and waits for it.
    let host_path = HostPathVolumeSource { path: folder.clone(), type_: Some("DirectoryOrCreate".into()) };
    let spec = PodSpec {
        priority_class_name: Some("system-node-critical".into()),
        priority: Some(NODE_CRITICAL),
        volumes: Some(vec![Volume { name: VOLUME.into(), host_path: Some(host_path), ..Default::default() }]),
        ..pod::spec(container, true)
    };
    let metadata = component.metadata(&component.object_name(), Some(workload.namespace));
    vec![json!(Pod { metadata, spec: Some(spec), status: None })]
}
