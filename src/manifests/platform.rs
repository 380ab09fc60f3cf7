//! Whether the manifests may use the cluster's system namespaces and nodes.

use crate::model::{EVENT_NAMESPACE, Permission};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Platform<'a> {
    /// Part of the control plane: it can start before the nodes are ready.
    Own,
    /// An ordinary workload in this namespace. GKE Autopilot and AKS Automatic deny writes in system namespaces.
    Managed(&'a str),
}

impl<'a> Platform<'a> {
    pub fn event_namespace(self) -> &'a str {
        match self {
            Self::Own => EVENT_NAMESPACE,
            Self::Managed(namespace) => namespace,
        }
    }

    /// `needed` without repeats, and without those that would take a Role in another namespace. Those are optional.
    pub fn grantable(self, needed: impl IntoIterator<Item = Permission>) -> Vec<Permission> {
        let mut permissions = Vec::new();
        for permission in needed {
            let is_elsewhere = matches!((self, &permission.namespace), (Self::Managed(own), Some(it)) if it != own);
            if !is_elsewhere && !permissions.contains(&permission) {
                permissions.push(permission);
            }
        }
        permissions
    }
}
