//! Whether the manifests may use the cluster's system namespaces and nodes.

use crate::model::{EVENT_NAMESPACE, Permission};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Platform<'a> {
    /// Part of the control plane: it can start before the nodes are ready.
    Own,
    /// An ordinary workload in this namespace. GKE Autopilot and AKS Automatic deny writes in their own.
    Managed(&'a str),
}

impl<'a> Platform<'a> {
    pub fn event_namespace(self) -> &'a str {
        match self {
            Self::Own => EVENT_NAMESPACE,
            Self::Managed(namespace) => namespace,
        }
    }

    /// Without those that would need a Role in another namespace, all of which are optional.
    pub fn grantable(self, mut permissions: Vec<Permission>) -> Vec<Permission> {
        if let Self::Managed(namespace) = self {
            permissions.retain(|permission| permission.namespace.as_ref().is_none_or(|it| it == namespace));
        }
        permissions
    }
}
