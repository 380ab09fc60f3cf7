//! Requests about the Lease.

use std::time::Duration;

use http::Method;
pub(crate) use k8s_openapi::api::coordination::v1::Lease;

use super::{
    Cluster, ClusterError,
    request::{JSON, Request, escape},
};
use crate::{
    bundle::to_json,
    plan::{FIELD_MANAGER, permissions::LeaseName, write::ONLY_IF_ABSENT},
};

impl Cluster {
    pub async fn lease(&self, name: &LeaseName) -> Result<Option<Lease>, ClusterError> {
        match self.fetch(&Request::get(path(name))).await {
            Err(error) if error.says_absent(&name.name) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Conditional on the Lease's resourceVersion, or on its absence if it has none. Creating by PUT, unlike by POST,
    /// can be granted for one name.
    pub async fn put_lease(&self, name: &LeaseName, mut lease: Lease) -> Result<Lease, ClusterError> {
        lease.metadata.name = Some(name.name.clone());
        lease.metadata.resource_version.get_or_insert_with(|| ONLY_IF_ABSENT.into());
        lease.metadata.managed_fields = None;
        let request = Request::new(Method::PUT, path(name)).query("fieldManager", FIELD_MANAGER);
        self.fetch(&request.body(JSON, to_json(&lease))).await
    }
}

/// How long the holder says that its claim lasts without renewal.
pub(crate) fn lease_duration(lease: &Lease) -> Option<Duration> {
    Some(Duration::from_secs(lease.spec.as_ref()?.lease_duration_seconds?.try_into().ok()?))
}

fn path(name: &LeaseName) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}", escape(&name.namespace), escape(&name.name))
}
