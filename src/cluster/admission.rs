//! Lists admission webhooks, policies and bindings.

use std::collections::BTreeSet;

use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Cluster, ClusterError, request::Request};
use crate::model::permissions::ADMISSION_GROUP;

/// Mutating policies have been through all three, and a server may serve them in none.
const VERSIONS: [&str; 3] = ["v1", "v1beta1", "v1alpha1"];

/// The resources in each of those, once discovery has been asked.
pub(super) type Served = [OnceCell<BTreeSet<String>>; VERSIONS.len()];

impl Cluster {
    /// Every object of one of `permissions::ADMISSION_RESOURCES`, or none if the server does not serve it. Without the
    /// right to list them, the error's kind is `Forbidden`.
    pub async fn admission(&self, resource: &str) -> Result<Vec<Value>, ClusterError> {
        for (version, served) in VERSIONS.iter().zip(&*self.admission) {
            let group_version = format!("{ADMISSION_GROUP}/{version}");
            // Discovery is asked first, because the server answers 403 even for a resource that it does not serve.
            if served.get_or_try_init(|| self.served_in(&group_version)).await?.contains(resource) {
                return self.items(&Request::get(format!("/apis/{group_version}/{resource}"))).await;
            }
        }
        Ok(Vec::new())
    }
}
