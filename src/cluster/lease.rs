//! Requests about Leases: the controller's, and the API servers' own.

use std::time::Duration;

use futures::future::try_join;
use http::Method;
pub(crate) use k8s_openapi::api::coordination::v1::Lease;
use serde_json::Value;

use super::{
    Cluster, ClusterError, Page, Watch,
    request::{JSON, METADATA_LIST, Request, escape},
};
use crate::{
    change::ONLY_IF_ABSENT,
    model::{LeaseName, to_json},
};

const SERVER_LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const SERVER_ENDPOINTS: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";

impl Cluster {
    pub async fn lease(&self, name: &LeaseName) -> Result<Option<Lease>, ClusterError> {
        match self.fetch(&Request::get(path(name))).await {
            Err(error) if error.says_absent(&name.name) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Whether both the API servers' Leases and their Service show a single one. Servers with one host name share a
    /// Lease, and those behind one load balancer may share an address.
    pub async fn has_one_api_server(&self) -> Result<bool, ClusterError> {
        let leases =
            Request::get(SERVER_LEASES).query("labelSelector", "apiserver.kubernetes.io/identity=kube-apiserver");
        let (leases, endpoints): (Page, Value) =
            try_join(self.fetch(&leases.accept(METADATA_LIST)), self.fetch(&Request::get(SERVER_ENDPOINTS))).await?;
        Ok(leases.items.len() == 1 && endpoints["endpoints"].as_array().is_some_and(|it| it.len() == 1))
    }

    /// A watch with no events, which no change of a CRD ends.
    pub async fn watch_nothing_of_leases(&self) -> Result<Watch, ClusterError> {
        self.watch_nothing(SERVER_LEASES.into()).await
    }

    /// Conditional on the Lease's resourceVersion, or on its absence if it has none. Creating by PUT, unlike by POST,
    /// can be granted for one name.
    pub async fn put_lease(&self, name: &LeaseName, mut lease: Lease) -> Result<Lease, ClusterError> {
        lease.metadata.name = Some(name.name.clone());
        lease.metadata.resource_version.get_or_insert_with(|| ONLY_IF_ABSENT.into());
        lease.metadata.managed_fields = None;
        self.fetch(&Request::managed(Method::PUT, path(name), JSON, to_json(&lease))).await
    }
}

/// How long the holder says that its claim lasts without renewal.
pub(crate) fn lease_duration(lease: &Lease) -> Option<Duration> {
    Some(Duration::from_secs(lease.spec.as_ref()?.lease_duration_seconds?.try_into().ok()?))
}

pub(super) fn path(name: &LeaseName) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}", escape(&name.namespace), escape(&name.name))
}
