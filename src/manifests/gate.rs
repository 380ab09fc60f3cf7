//! The two files that make an API server ask the startup gate. They are not API objects, so k8s-openapi has no types.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::controller::gate::{NEVER_DENIED, PATH};

pub(crate) const DEFAULT_FOLDER: &str = "/etc/kubernetes/crd-bootstrap-gate";
pub(crate) const CONFIGURATION_FILE: &str = "authorization.yaml";
pub(crate) const KUBECONFIG_FILE: &str = "webhook.kubeconfig";

const NAME: &str = "crd-bootstrap-gate";
/// A denial outlives the gate's opening by this long.
const CACHE_TIME: &str = "1s";
/// The API server's user name at a kubelet. Kubelet has that user authorised before it serves logs and exec.
const KUBELET_CLIENT: &str = "kube-apiserver-kubelet-client";
const ADMINISTRATORS: [&str; 2] = ["system:masters", "kubeadm:cluster-admins"];

#[derive(Clone, Copy, serde::Serialize, clap::ValueEnum)]
#[value(rename_all = "PascalCase")]
pub(crate) enum FailurePolicy {
    /// Leave it to Node and RBAC: users can get in early
    NoOpinion,
    /// Airtight, but users are shut out whenever the pod is down
    Deny,
}

pub(crate) struct Gate<'a> {
    pub address: SocketAddr,
    /// Where the API server will find the files.
    pub folder: &'a str,
    pub failure_policy: FailurePolicy,
    pub exempt_users: &'a [String],
    pub exempt_groups: &'a [String],
}

impl Gate<'_> {
    pub fn configuration(&self) -> Value {
        let kubeconfig = format!("{}/{KUBECONFIG_FILE}", self.folder);
        let webhook = json!({
            "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": kubeconfig},
            "subjectAccessReviewVersion": "v1",
            "matchConditionSubjectAccessReviewVersion": "v1",
            "matchConditions": self.conditions().map(|expression| json!({"expression": expression})),
            "failurePolicy": self.failure_policy,
            "timeout": "3s",
            "authorizedTTL": CACHE_TIME,
            "unauthorizedTTL": CACHE_TIME,
        });
        json!({
            "apiVersion": "apiserver.config.k8s.io/v1beta1",
            "kind": "AuthorizationConfiguration",
            "authorizers": [
                {"type": "Webhook", "name": NAME, "webhook": webhook},
                {"type": "Node", "name": "node"},
                {"type": "RBAC", "name": "rbac"},
            ],
        })
    }

    pub fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": NAME, "cluster": {"server": format!("http://{}{PATH}", self.address)}}],
            "users": [{"name": NAME, "user": {}}],
            "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
            "current-context": NAME,
        })
    }

    /// The gate is asked only if all of these hold, so the exempt never depend on its being up.
    fn conditions(&self) -> [String; 5] {
        // A JSON list of strings is also a CEL one.
        let list = |fixed: &[&str], given: &[String]| {
            json!(fixed.iter().copied().chain(given.iter().map(String::as_str)).collect::<Vec<_>>())
        };
        let paths = NEVER_DENIED.join("|");
        [
            // By user and never by a `system:` group, because everyone is in `system:authenticated`.
            "!request.user.startsWith('system:') || request.user.startsWith('system:serviceaccount:')".into(),
            "!request.user.startsWith('system:serviceaccount:kube-system:')".into(),
            format!("!(request.user in {})", list(&[KUBELET_CLIENT], self.exempt_users)),
            format!("!request.groups.exists(group, group in {})", list(&ADMINISTRATORS, self.exempt_groups)),
            format!(
                "!has(request.nonResourceAttributes) || !request.nonResourceAttributes.path.matches('^/({paths})(/|$)')"
            ),
        ]
    }
}
