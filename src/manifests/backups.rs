//! Where a pod saves objects, and what that takes.

use k8s_openapi::{api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde_json::{Value, json};

use crate::{
    backup::Location,
    model::{Permission, permissions},
};

/// For backups alone. In `kube-system`, the right to create Secrets would mint bootstrap tokens.
pub(crate) const DEFAULT_NAMESPACE: &str = "crd-bootstrap-backups";

#[derive(Clone, Copy)]
pub(crate) enum Backups<'a> {
    /// `--no-backup`.
    Off,
    /// Backups go to a volume or to the user's state folder, so they need no Secrets.
    Elsewhere,
    Secrets {
        namespace: &'a str,
        prints_namespace: bool,
    },
}

impl Backups<'_> {
    pub(super) fn flag(self) -> Option<String> {
        match self {
            Self::Off => Some("--no-backup".into()),
            Self::Elsewhere => None,
            Self::Secrets { namespace, .. } => {
                Some(format!("--backup={}", Location::Secrets { namespace: namespace.into(), backup: None }))
            }
        }
    }

    pub fn permission(self) -> Option<Permission> {
        if let Self::Secrets { namespace, .. } = self { Some(permissions::to_back_up(namespace)) } else { None }
    }

    /// It has none of a bundle's labels: all bundles share it, and it must outlast their removal.
    pub fn namespace(self) -> Option<Value> {
        let Self::Secrets { namespace, prints_namespace: true } = self else { return None };
        let metadata = ObjectMeta { name: Some(namespace.into()), ..Default::default() };
        Some(json!(Namespace { metadata, ..Default::default() }))
    }
}
