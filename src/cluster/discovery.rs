//! What clients are told that the server serves.

use std::collections::{BTreeSet, HashMap};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::{try_join, try_join_all};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroupList as Index;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Cluster, ClusterError, request::Request};
use crate::bundle::Spec;

/// The resources of each group and version that clients can find.
pub(crate) struct Discovery(HashMap<String, Vec<Value>>);

impl Cluster {
    /// Reads as much of discovery as concerns `specs`.
    pub async fn discover(&self, specs: &[&Spec]) -> Result<Discovery, ClusterError> {
        let wanted: BTreeSet<String> = specs.iter().flat_map(|spec| group_versions(spec)).collect();
        if wanted.is_empty() {
            return Ok(Discovery(HashMap::new()));
        }
        let index = Request::get("/apis");
        let lists = try_join_all(wanted.iter().map(|group_version| self.resources(group_version)));
        let (index, lists): (Index, _) = try_join(self.fetch(&index), lists).await?;
        // A new group answers at its own path a moment before the index, where clients start, lists it.
        let versions = index.groups.iter().flat_map(|group| &group.versions);
        let indexed: BTreeSet<&str> = versions.map(|version| version.group_version.as_str()).collect();
        Ok(Discovery(wanted.into_iter().zip(lists).filter(|(name, _)| indexed.contains(name.as_str())).collect()))
    }

    async fn resources(&self, group_version: &str) -> Result<Vec<Value>, ClusterError> {
        match self.fetch::<Value>(&Request::get(format!("/apis/{group_version}"))).await {
            Ok(mut list) => {
                Ok(list.get_mut("resources").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
            }
            Err(error) if error.status_code() == Some(404) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

impl Discovery {
    /// Whether every served version is listed, with this spec's names and storage version.
    pub fn shows(&self, spec: &Spec) -> bool {
        let storage = spec.storage().map(|version| format!("{}/{version}/{}", spec.group(), spec.kind()));
        let hash = storage.map(|name| STANDARD.encode(&Sha256::digest(name)[..8]));
        let describes_spec = |resource: &Value| {
            resource["name"] == spec.plural()
                && ["kind", "shortNames", "categories"].iter().all(|field| resource[field] == spec.names()[field])
                && resource["storageVersionHash"].as_str().is_none_or(|shown| Some(shown) == hash.as_deref())
        };
        group_versions(spec).all(|name| self.0.get(&name).is_some_and(|resources| resources.iter().any(describes_spec)))
    }
}

fn group_versions(spec: &Spec) -> impl Iterator<Item = String> {
    spec.served().map(|version| format!("{}/{version}", spec.group()))
}
