//! The controller as a static pod, beside the API server.

use std::net::SocketAddr;

use k8s_openapi::api::core::v1::{Pod, PodSpec};
use serde_json::{Value, json};

use super::{Mount, Workload, metadata::fingerprint, pod};
use crate::model::Required;

pub(crate) const DEFAULT_KUBECONFIG: &str = "/etc/kubernetes/crd-bootstrap/kubeconfig";

/// The value of `system-node-critical`. Kubelet cannot look a class up.
const NODE_CRITICAL: i32 = 2_000_001_000;
const CONTENT_ANNOTATION: &str = "crd-bootstrap/content";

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
    required: &[Required],
) -> Vec<Value> {
    let (component, NodeFile { folder, name }) = (workload.component("static-pod"), kubeconfig);
    let mut container = workload.controller(listen);
    container.args.get_or_insert_default().push(format!("--kubeconfig={folder}/{name}"));
    if let Some(address) = gate_listen {
        container.args.get_or_insert_default().push(format!("--gate-listen={address}"));
        // By name, so that the pod needs no file, never sees their content, and is restarted when the list changes.
        container.args.get_or_insert_default().extend(required.iter().map(|it| format!("--gate-object={it}")));
        container.ports.get_or_insert_default().push(pod::port("gate", address));
    }
    let mut spec = PodSpec {
        priority_class_name: Some("system-node-critical".into()),
        priority: Some(NODE_CRITICAL),
        ..workload.pod(container, true)
    };
    // The pod may start before `kubeadm init` has made a CA to sign its kubeconfig with, and waits for it.
    pod::mount(&mut spec, "kubeconfig", pod::host_path(folder, "DirectoryOrCreate"), folder, true);
    workload.mount_crds(component, &mut spec);
    let mut metadata = component.metadata(&component.object_name(), Some(workload.namespace));
    if matches!(workload.mount, Mount::HostPath(_)) {
        // The pod reads the folder once. Kubelet starts it afresh when anything in this file changes.
        metadata.annotations = Some([(CONTENT_ANNOTATION.into(), fingerprint(&workload.content()))].into());
    }
    vec![json!(Pod { metadata, spec: Some(spec), status: None })]
}
