//! Looks for objects of any kind, by name. It asks for their metadata alone.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use serde_json::Value;

use super::{
    Cluster, ClusterError, Collection,
    request::{Request, escape},
};
use crate::model::Resource;

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

impl Cluster {
    /// Where a kind is served, in the version that the server prefers of those that have it.
    pub async fn find_kind(&self, group: &str, kind: &str) -> Result<Option<(Collection, Resource)>, ClusterError> {
        let (root, versions) = if group.is_empty() {
            ("/api".to_owned(), vec!["v1".to_owned()])
        } else {
            let root = format!("/apis/{}", escape(group));
            let found = self.find::<APIGroup>(root.clone()).await?.unwrap_or_default();
            (root, found.versions.into_iter().map(|it| it.version).collect())
        };
        for version in versions {
            let list = self.find::<APIResourceList>(format!("{root}/{version}")).await?.unwrap_or_default();
            if let Some(it) = list.resources.into_iter().find(|it| it.kind == kind && !it.name.contains('/')) {
                let collection = Collection::named(group, &version, &it.name);
                return Ok(Some((collection, Resource { plural: it.name, is_namespaced: it.namespaced })));
            }
        }
        Ok(None)
    }

    /// One that is being deleted does not count.
    pub async fn has_object(&self, of: &Collection, namespace: Option<&str>, name: &str) -> Result<bool, ClusterError> {
        let path = format!("{}/{}", of.path(namespace.unwrap_or_default()), escape(name));
        match self.fetch::<Value>(&Request::get(path).accept(METADATA)).await {
            Err(error) if error.status_code() == Some(404) => Ok(false),
            other => other.map(|object| object["metadata"]["deletionTimestamp"].is_null()),
        }
    }
}
